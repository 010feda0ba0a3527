"""Attention, and a tiny Transformer."""

import torch
from torch import nn
from torch.nn import functional as F

from families import Family, Results, family


@family("transformer_ops")
class Transformer(Family):
    def __init__(self):
        super().__init__(
            source=torch.randn(5, 2, 8),
            target=torch.randn(4, 2, 8),
            causal=nn.Transformer.generate_square_subsequent_mask(4),
            padding=torch.tensor([[False] * 5, [False] * 3 + [True] * 2]),
        )
        self.attention = nn.MultiheadAttention(8, 2)
        encoder_layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0)
        decoder_layer = nn.TransformerDecoderLayer(8, 2, 16, dropout=0.0, activation="gelu", norm_first=True)
        self.encoder = nn.TransformerEncoder(encoder_layer, 1, enable_nested_tensor=False)
        self.decoder = nn.TransformerDecoder(decoder_layer, 1, nn.LayerNorm(8))

    def forward(self) -> Results:
        source, target = self.source, self.target
        memory = self.encoder(source, src_key_padding_mask=self.padding)
        heads = source.transpose(0, 1)
        return {
            "scaled_dot_product_attention": F.scaled_dot_product_attention(
                heads, heads, heads, is_causal=True
            ),
            "multi-head attention": self.attention(target, source, source, self.padding),
            "encoder": memory,
            "decoder": self.decoder(target, memory, self.causal),
        }
