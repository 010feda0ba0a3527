"""Corrects where XNNPACK's exporter transposes the input of a dynamically quantised layer.

A convolution needs channels last, and a linear layer does not. ExecuTorch puts the transposition for the
first at the start of the whole partition, where it also changes what other operators read, and that for the
second between the rounding and the layer. Either gives a file that fails or is wrong.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from torch.fx import GraphModule, Node

from pyjvm_torch.torch_internals import patches
from pyjvm_torch.torch_internals.fx_graph import name_of


@contextlib.contextmanager
def transposing_before_rounding() -> Iterator[None]:
    with (
        patches.TO_CHANNELS_LAST.applied(_before_rounding),
        patches.TO_CHANNELS_FIRST.applied(_before_rounding),
    ):
        yield


def _before_rounding(transpose: Any) -> Any:
    def transpose_source(layouts: Any, module: GraphModule, value: Node, user: Node) -> None:
        if not (readers := _dynamic_rounding(value)):
            transpose(layouts, module, value, user)
        for reader in readers:
            transpose(layouts, module, reader.args[0], reader)
        if readers:
            # The pass marks each node with its layout, which for these follows their new input's.
            is_last = layouts.is_nhwc_node(readers[0].args[0])
            for node in (*readers, *readers[0].users, value):
                node.meta[layouts.XNN_NHWC_NODE] = is_last

    return transpose_source


def _dynamic_rounding(value: Node) -> list[Node]:
    """If the value is dequantised with a scale of its own call: the nodes that choose it and quantise."""
    if name_of(value) != "dequantize_per_tensor" or len(value.all_input_nodes) < 2:
        return []
    quantize, scale = value.all_input_nodes[:2]
    chooser = next(iter(scale.all_input_nodes), scale)
    return [chooser, quantize] if name_of(chooser) == "choose_qparams" else []
