"""Which function of ``guards.torchscript`` runs beside which operator."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any, NamedTuple

import torch

from pyjvm_torch.ptl.flow import operators
from pyjvm_torch.ptl.patches.bytecode import Argument, Constant, Special
from pyjvm_torch.ptl.rules import mobile_build
from pyjvm_torch.targets import Target

# Each call's arguments are literals, the operator's own by their names in its schema, or these.
_RESULT, _MEMORY, _OPERATOR = "result", "memory", "operator"
_SPECIALS = {_RESULT: Special.RESULT, _MEMORY: Special.MEMORY}

_CALLS = {
    "linear(result, operator, input, weight, bias)": "aten::linear",
    "packed_linear(operator, X, W_prepack)": "prepacked::linear_clamp_run",
    "packed_convolution(operator, X, W_prepack)": "prepacked::conv2d_clamp_run",
    "packed_transposed_convolution(operator, X, W_prepack)": "prepacked::conv2d_transpose_clamp_run",
    "convolution(result, input, weight, bias, transposed, groups)": (
        "aten::convolution aten::_convolution aten::_convolution.deprecated"
    ),
    "convolution(result, input, weight, bias, False, groups)": (
        "aten::conv1d aten::conv2d aten::conv3d aten::conv1d.padding aten::conv2d.padding "
        "aten::conv3d.padding aten::_convolution_mode"
    ),
    "convolution(result, input, weight, bias, True, groups)": (
        "aten::conv_transpose1d aten::conv_transpose2d.input aten::conv_transpose3d.input"
    ),
    "hardswish(result, self)": "aten::hardswish",
    "max_pool(operator, self)": "aten::max_pool2d",
    "average_pool(operator, self, output_size)": "aten::adaptive_avg_pool1d aten::adaptive_avg_pool2d",
    "dot(operator, self, tensor)": "aten::dot",
    "dot(operator, self, other)": "aten::vdot aten::matmul aten::linalg_matmul",
    "matrix_norm(operator, ord)": "aten::linalg_matrix_norm aten::linalg_matrix_norm.out",
    "norm(operator, self, ord, dim)": "aten::linalg_norm aten::linalg_norm.out",
    "quantized_linear(operator, X, W_prepack, memory)": (
        "quantized::linear quantized::linear_relu _quantized::linear"
    ),
    "quantized_convolution(operator, qx, packed_weight, memory)": (
        "quantized::conv1d quantized::conv1d_relu quantized::conv2d.new quantized::conv2d_relu.new "
        "quantized::conv_transpose1d quantized::conv_transpose2d"
    ),
    "dynamic_linear(operator, X, W_prepack, memory)": (
        "quantized::linear_dynamic quantized::linear_relu_dynamic _quantized::linear_dynamic"
    ),
    "dynamic_convolution(operator, qx, packed_weight, memory)": (
        "quantized::conv1d_dynamic quantized::conv2d_dynamic quantized::conv_transpose1d_dynamic "
        "quantized::conv_transpose2d_dynamic"
    ),
    "dynamic_linear(operator, input, w_ih, memory)": (
        "quantized::quantized_lstm_cell_dynamic quantized::quantized_gru_cell_dynamic "
        "quantized::quantized_rnn_relu_cell_dynamic quantized::quantized_rnn_tanh_cell_dynamic"
    ),
    "dynamic_recurrent(operator, input, params, memory)": (
        "aten::quantized_lstm.input aten::quantized_gru.input"
    ),
    "dynamic_recurrent(operator, data, params, memory)": "aten::quantized_lstm.data aten::quantized_gru.data",
    "new_recurrent(result, memory)": "quantized::make_quantized_cell_params_dynamic",
    "new_linear(result, memory)": "quantized::linear_prepack",
    "new_convolution(result, memory)": (
        "quantized::conv1d_prepack quantized::conv2d_prepack quantized::conv_transpose1d_prepack "
        "quantized::conv_transpose2d_prepack"
    ),
}
_CONJUGATING_CALLS = {
    "conjugate(operator, self)": (
        "aten::conj aten::_conj aten::_conj_copy aten::mH aten::mH.a aten::adjoint aten::matrix_H "
        "aten::matrix_H.a aten::cov aten::corrcoef"
    ),
    "conjugate(operator, x)": "aten::linalg_vecdot",
    "ifft(operator, self)": "aten::fft_ifft",
    "ihfftn(operator, self, s, dim)": "aten::fft_ihfft2 aten::fft_ihfftn",
}
_OLD_CONJUGATING_CALLS = {"frobenius_norm(operator, self, dim)": "aten::frobenius_norm.dim"}


class GuardCall(NamedTuple):
    function: str
    operands: list[Argument | Constant | Special]


@cache
def call_for(operator: str, argument_count: int | None, target: Target) -> GuardCall | None:
    """``operator`` has its overload. A call in bytecode may leave out the last arguments of its schema."""
    text = calls(target).get(operator)
    formals = parameters(operator) if text else []
    if not (text and formals):
        return None
    # Any out= arguments are always passed, and come last.
    outputs = sum(formal.name == "out" for formal in formals)
    passed = len(formals) if argument_count is None else argument_count - outputs
    known: dict[str, Argument | Constant | Special] = {_OPERATOR: Constant(operator), **_SPECIALS}
    for position, formal in enumerate(formals):
        known[formal.name] = Argument(position) if position < passed else Constant(formal.default_value)
    function, _, rest = text.partition("(")
    names = rest.rstrip(")").split(", ")
    return GuardCall(
        function, [known[name] if name in known else Constant(ast.literal_eval(name)) for name in names]
    )


@cache
def guarded_names(target: Target) -> frozenset[str]:
    """Without their overloads."""
    return frozenset(map(operators.base_name, calls(target)))


@cache
def parameters(operator: str) -> list[Any]:
    """As this torch has them. Empty if it lacks the operator."""
    name, _, overload = operator.partition(".")
    schemas = torch._C._jit_get_schemas_for_operator(name)
    return next((list(schema.arguments) for schema in schemas if schema.overload_name == overload), [])


@cache
def calls(target: Target) -> dict[str, str]:
    found = dict(_CALLS)
    if mobile_build.lacks_conjugates(target):
        found.update(_CONJUGATING_CALLS)
        found.update(_OLD_CONJUGATING_CALLS if target.older_than("2.1.0") else {})
    return {operator: call for call, names in found.items() for operator in names.split()}
