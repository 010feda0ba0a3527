"""A pretrained ResNet-18, against its int8 version and against a fault in each layer."""

import copy

import numpy as np
import pytest
import torch
from matplotlib import cbook
from PIL import Image

from pyjvm_torch import torch_internals
from pyjvm_torch.comparing import compare_models
from pyjvm_torch.exporter.executorch.installation import exporter
from pyjvm_torch.exporter.executorch.weights import weights_of
from pyjvm_torch.parity.isolation import isolated
from pyjvm_torch.parity.layers.weights import compare_weights
from tests.comparing.support import save
from tests.exporter.executorch.models import quantized as quantized_by_pt2e
from tests.parity.layers.models import drift_of, layers_with_weights, packed, quantized, with_fault

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def resnet():
    return pytest.importorskip("timm").create_model("resnet18.a1_in1k", pretrained=True).eval()


@pytest.fixture(scope="module")
def photos():
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        photo = torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255
    corners = [(top, left) for top in range(0, 376, 75) for left in range(0, 281, 70)]
    return [((photo[None, :, y : y + 224, x : x + 224] - 0.45) / 0.225).contiguous() for y, x in corners]


def test_agreement_with_int8_is_that_of_a_plain_loop(resnet, photos, tmp_path):
    with isolated():
        small = quantized(resnet, photos[::8])
        agreeing = sum(int(resnet(x).argmax() == small(x).argmax()) for x in photos)
        files = [
            save(torch_internals.trace(each, photos[0]), tmp_path / f"{id(each)}.ptl")
            for each in (resnet, small)
        ]
    report = compare_models(*files, photos, cost=False, layers=1, class_axis=1)
    assert 0 < report.agreement == agreeing / len(photos) < 1
    assert report.first_drift == "conv1" and "counterpart" not in report.layers.note
    assert "change" not in {each.cause for each in report.layers.found}


def test_int8_weights_for_executorch_show_no_change_but_a_planted_one(resnet, photos):
    def weights(module):
        return weights_of(torch.export.export(module, (photos[0],)))

    with exporter():
        small = weights(quantized_by_pt2e(copy.deepcopy(resnet), (photos[0],), is_per_channel=True))
    drift = compare_weights(weights(resnet), small)
    assert len(drift.layers) == 21 and not drift.unmatched and drift.first is None
    for name in ["conv1", "layer2.0.downsample.0", "layer4.1.conv2", "fc"]:
        assert compare_weights(small, weights(with_fault(resnet, name, 1.05))).first.name == name


def test_a_fault_of_1_percent_is_traced_to_each_layer(resnet, photos):
    inputs = (photos[7][..., :96, :96],)
    with isolated():
        # Scripted, since the optimiser folds a traced BatchNorm wrongly.
        right = packed(torch_internals.script(resnet), inputs)
        assert drift_of(resnet, right, inputs).first is None
        for name in layers_with_weights(resnet):
            first = drift_of(with_fault(resnet, name), right, inputs).first
            assert name in (first.name, *first.together_with)
            assert first.name == name or isinstance(resnet.get_submodule(name), torch.nn.BatchNorm2d)


def test_a_fault_in_int8_is_traced_to_each_layer(resnet, photos):
    inputs = (photos[7],)
    with isolated():
        small = torch_internals.trace(quantized(resnet, photos[::4]), inputs)
        for name in layers_with_weights(resnet):
            if not isinstance(resnet.get_submodule(name), torch.nn.BatchNorm2d):
                assert drift_of(with_fault(resnet, name, 1.1), small, inputs).first.name == name
