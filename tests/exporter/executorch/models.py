import torch
from torch import nn


class Tagger(nn.Module):
    """A small transformer over token ids of any length up to 32."""

    def __init__(self, layers=1):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50, 16), nn.Embedding(32, 16)
        layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.head = nn.Linear(16, 5)

    def forward(self, ids):
        return self.head(self.encoder(self.tokens(ids) + self.positions(torch.arange(ids.shape[1]))))


class Smoother(nn.Module):
    """A running average, whose state does not start at zero."""

    def __init__(self):
        super().__init__()
        self.register_buffer("level", torch.full((3,), 5.0))

    def forward(self, x):
        self.level.mul_(0.5).add_(x)
        return self.level.clone()


def mobilenet():
    """Random weights. Batch statistics are measured, so that the outputs do not vanish."""
    import torchvision

    model = torchvision.models.mobilenet_v2()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.rand(4, 3, 224, 224))
    return model.eval()


def quantized(module, inputs, only=None, calibration=(), **settings):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer, config = xnnpack.XNNPACKQuantizer(), xnnpack.get_symmetric_quantization_config(**settings)
    if only:
        # It would turn each number that is added into a float tensor, also where an index is computed.
        quantizer.set_operator_type(only, config).transform_for_annotation = lambda model: model
    else:
        quantizer.set_global(config)
    prepared = prepare_pt2e(torch.export.export(module.eval(), inputs).module(), quantizer)
    prepared(*inputs)
    for sample in calibration:
        prepared(sample)
    return convert_pt2e(prepared)
