"""Null, out-of-range, wrong-size and out-of-order calls get the result codes of Android's header."""

import contextlib
import ctypes
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from tests.nnapi.c_api import (
    Code,
    Model,
    OperandType,
    Refused,
    Result,
    Value,
    buffer_of,
    operand_type,
    output_shape,
    run_operation,
    uints,
)

F32, F16, Q8, I32 = Code.TENSOR_FLOAT32, Code.TENSOR_FLOAT16, Code.TENSOR_QUANT8_ASYMM, Code.TENSOR_INT32
NULL, BAD_DATA, BAD_STATE = Result.UNEXPECTED_NULL, Result.BAD_DATA, Result.BAD_STATE
PAIR = operand_type(F32, (2,))
DATA = np.array([-1, 2], np.float32)
POINTER, LENGTH = buffer_of(DATA)
size_t = ctypes.c_size_t


@contextlib.contextmanager
def refused(result, reason=""):
    with pytest.raises(Refused) as caught:
        yield
    assert caught.value.result == result
    assert caught.value.reason.startswith(f"ANeuralNetworks{caught.value.function}: ")
    assert reason in caught.value.reason


def relu_model(api, input_type=PAIR, output_type=PAIR):
    model = Model(api)
    model.operation("RELU", [model.operand(input_type)], model.operand(output_type))
    model.identify([0], [1])
    return model


def finished(model):
    model.finish()
    return model


def bind(api, execution, output):
    api.call("Execution_setInput", execution, 0, None, POINTER, LENGTH)
    api.call("Execution_setOutput", execution, 0, None, *buffer_of(output))
    return execution


@pytest.fixture
def at(api):
    """A handle in each state."""
    blank = Model(api)
    blank.operand(PAIR)
    blank.operand(PAIR)
    model = finished(relu_model(api))
    compiled = api.create("Compilation", model.handle)
    api.call("Compilation_finish", compiled)
    output = np.zeros(2, np.float32)
    computed = bind(api, model.execution(), output)
    api.call("Execution_compute", computed)
    return SimpleNamespace(
        blank_model=blank.handle,
        whole_model=relu_model(api).handle,
        finished_model=model.handle,
        open_compilation=api.create("Compilation", model.handle),
        finished_compilation=compiled,
        new_execution=model.execution(),
        bound_execution=bind(api, model.execution(), output),
        computed_execution=computed,
        handle=ctypes.pointer(ctypes.c_void_p()),
        room=uints(0, 0),
        output=output,
    )


def type_with(count, dimensions):
    return ctypes.pointer(OperandType(F32, count, dimensions, 0, 0))


# A string stands for the handle of that name.
CALLS = [
    (NULL, "Model_create", None),
    (NULL, "Model_addOperand", None, PAIR),
    (NULL, "Model_addOperand", "blank_model", None),
    (NULL, "Model_setOperandValue", None, 0, POINTER, LENGTH),
    (NULL, "Model_setOperandValue", "blank_model", 0, None, LENGTH),
    (NULL, "Model_addOperation", None, 19, 1, uints(0), 1, uints(1)),
    (NULL, "Model_addOperation", "blank_model", 19, 1, None, 1, uints(1)),
    (NULL, "Model_addOperation", "blank_model", 19, 1, uints(0), 1, None),
    (NULL, "Model_identifyInputsAndOutputs", None, 1, uints(0), 1, uints(1)),
    (NULL, "Model_identifyInputsAndOutputs", "blank_model", 1, None, 1, uints(1)),
    (NULL, "Model_identifyInputsAndOutputs", "blank_model", 1, uints(0), 1, None),
    (NULL, "Model_relaxComputationFloat32toFloat16", None, True),
    (NULL, "Model_finish", None),
    (NULL, "Compilation_create", None, "handle"),
    (NULL, "Compilation_create", "finished_model", None),
    (NULL, "Compilation_setPreference", None, 0),
    (NULL, "Compilation_finish", None),
    (NULL, "Execution_create", None, "handle"),
    (NULL, "Execution_create", "finished_compilation", None),
    (NULL, "Execution_setInput", None, 0, None, POINTER, LENGTH),
    (NULL, "Execution_setInput", "new_execution", 0, None, None, LENGTH),
    (NULL, "Execution_setOutput", None, 0, None, POINTER, LENGTH),
    (NULL, "Execution_setOutput", "new_execution", 0, None, None, LENGTH),
    (NULL, "Execution_compute", None),
    (NULL, "Execution_getOutputOperandRank", None, 0, "room"),
    (NULL, "Execution_getOutputOperandRank", "computed_execution", 0, None),
    (NULL, "Execution_getOutputOperandDimensions", None, 0, "room"),
    (NULL, "Execution_getOutputOperandDimensions", "computed_execution", 0, None),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(-1)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(99)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(Code.INT32, (1,))),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(F32, (2,), 0.5)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(F32, (2,), 0, 1)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(Q8, (2,), 0)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(Q8, (2,), float("nan"))),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(Q8, (2,), 1, 256)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(Q8, (2,), 1, -1)),
    (BAD_DATA, "Model_addOperand", "blank_model", operand_type(F32, (2**32 - 1,) * 4)),
    (BAD_DATA, "Model_addOperand", "blank_model", type_with(2, None)),
    (BAD_DATA, "Model_addOperand", "blank_model", type_with(0, uints(1))),
    (BAD_DATA, "Model_setOperandValue", "blank_model", 2, POINTER, LENGTH),
    (BAD_DATA, "Model_setOperandValue", "blank_model", -1, POINTER, LENGTH),
    (BAD_DATA, "Model_setOperandValue", "blank_model", 0, POINTER, size_t(4)),
    (BAD_DATA, "Model_setOperandValue", "blank_model", 0, POINTER, size_t(2**40)),
    (BAD_DATA, "Model_setOperandValue", "whole_model", 0, POINTER, LENGTH),
    (BAD_DATA, "Model_addOperation", "blank_model", -1, 1, uints(0), 1, uints(1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 19, 1, uints(2), 1, uints(1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 19, 1, uints(0), 1, uints(2**32 - 1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 19, 0, uints(0), 1, uints(1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 2, 0, uints(0), 1, uints(1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 19, 2, uints(0, 0), 1, uints(1)),
    (BAD_DATA, "Model_addOperation", "blank_model", 19, 1, uints(0), 0, uints(1)),
    (BAD_DATA, "Model_identifyInputsAndOutputs", "blank_model", 1, uints(2), 1, uints(1)),
    (BAD_DATA, "Model_identifyInputsAndOutputs", "blank_model", 1, uints(0), 1, uints(0)),
    (BAD_DATA, "Model_identifyInputsAndOutputs", "whole_model", 1, uints(0), 1, uints(1)),
    (BAD_DATA, "Model_finish", "blank_model"),
    (BAD_DATA, "Compilation_setPreference", "open_compilation", 3),
    (BAD_DATA, "Compilation_setPreference", "open_compilation", -1),
    (BAD_DATA, "Execution_setInput", "new_execution", 1, None, POINTER, LENGTH),
    (BAD_DATA, "Execution_setInput", "new_execution", -1, None, POINTER, LENGTH),
    (BAD_DATA, "Execution_setInput", "new_execution", 0, None, POINTER, size_t(4)),
    (BAD_DATA, "Execution_setInput", "new_execution", 0, operand_type(F32, (1,)), POINTER, size_t(4)),
    (BAD_DATA, "Execution_setInput", "new_execution", 0, operand_type(F32, (2, 1)), POINTER, LENGTH),
    (BAD_DATA, "Execution_setInput", "new_execution", 0, operand_type(I32, (2,)), POINTER, LENGTH),
    (BAD_DATA, "Execution_setOutput", "new_execution", 1, None, POINTER, LENGTH),
    (BAD_DATA, "Execution_setOutput", "new_execution", 0, None, POINTER, size_t(7)),
    (BAD_DATA, "Execution_compute", "new_execution"),
    (BAD_DATA, "Execution_getOutputOperandRank", "computed_execution", 1, "room"),
    (BAD_DATA, "Execution_getOutputOperandDimensions", "computed_execution", -1, "room"),
    (BAD_STATE, "Model_addOperand", "finished_model", PAIR),
    (BAD_STATE, "Model_setOperandValue", "finished_model", 0, POINTER, LENGTH),
    (BAD_STATE, "Model_addOperation", "finished_model", 19, 1, uints(0), 1, uints(1)),
    (BAD_STATE, "Model_identifyInputsAndOutputs", "finished_model", 1, uints(0), 1, uints(1)),
    (BAD_STATE, "Model_relaxComputationFloat32toFloat16", "finished_model", True),
    (BAD_STATE, "Model_finish", "finished_model"),
    (BAD_STATE, "Compilation_create", "whole_model", "handle"),
    (BAD_STATE, "Compilation_setPreference", "finished_compilation", 0),
    (BAD_STATE, "Compilation_finish", "finished_compilation"),
    (BAD_STATE, "Execution_create", "open_compilation", "handle"),
    (BAD_STATE, "Execution_setInput", "bound_execution", 0, None, POINTER, LENGTH),
    (BAD_STATE, "Execution_setOutput", "bound_execution", 0, None, POINTER, LENGTH),
    (BAD_STATE, "Execution_setInput", "computed_execution", 0, None, POINTER, LENGTH),
    (BAD_STATE, "Execution_setOutput", "computed_execution", 0, None, POINTER, LENGTH),
    (BAD_STATE, "Execution_compute", "computed_execution"),
    (BAD_STATE, "Execution_getOutputOperandRank", "bound_execution", 0, "room"),
    (BAD_STATE, "Execution_getOutputOperandDimensions", "bound_execution", 0, "room"),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"{call[1]}-{call[0].name}")
def test_wrong_call(api, at, call):
    result, function, *arguments = call
    with refused(result):
        api.call(function, *(getattr(at, item) if isinstance(item, str) else item for item in arguments))


def test_the_same_handles_take_right_calls(api, at):
    api.call("Model_relaxComputationFloat32toFloat16", at.whole_model, True)
    api.call("Model_finish", at.whole_model)
    api.call("Compilation_setPreference", at.open_compilation, 2)
    assert at.output.tolist() == [0, 2]
    assert output_shape(api, at.computed_execution) == (2,)
    for kind in ("Model", "Compilation", "Execution"):
        getattr(api.library, f"ANeuralNetworks{kind}_free")(None)


def floats(*shape):
    return Value(F32, np.ones(shape))


def codes(*shape, scale=0.5):
    return Value(Q8, np.ones(shape), scale)


IMAGE = floats(1, 4, 4, 3)
UNPADDED = [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "arguments", "output", "reason"),
    [
        ("ADD", [floats(2), Value(F16, [1]), 0], [F32], "input 1 must be TENSOR_FLOAT32"),
        ("ADD", [floats(2), floats(2), 0.0], [F32], "input 2 must be INT32"),
        ("ADD", [floats(2), floats(2), 0], [F16], "output must be TENSOR_FLOAT32"),
        ("ADD", [floats(1, 1, 1, 1, 2), floats(2), 0], [F32], "highest rank is 4"),
        ("DIV", [codes(2), codes(2), 0], [Q8, 1], "input 0 cannot be TENSOR_QUANT8_ASYMM"),
        ("RELU", [codes(2)], [Q8, 0.25], "must be quantised as the input"),
        ("LOGISTIC", [codes(2)], [Q8, 0.5], "scale 1/256"),
        ("SOFTMAX", [Value(F16, [1]), 1.0], [F16], "input 1 must be FLOAT16"),
        ("QUANTIZE", [floats(2)], [F32], "output must be TENSOR_QUANT8_ASYMM"),
        ("DEQUANTIZE", [codes(2)], [I32], "must be a float tensor"),
        (
            "FULLY_CONNECTED",
            [codes(1, 2), codes(1, 2), Value(I32, [1], 0.5), 0],
            [Q8, 1],
            "scale of the bias",
        ),
        ("RESIZE_NEAREST_NEIGHBOR", [IMAGE, 2, 2.0, False], [F32], "input 2 must be INT32"),
    ],
)
def test_wrong_types_are_refused_when_the_operation_is_added(api, name, arguments, output, reason):
    with refused(BAD_DATA, reason):
        run_operation(api, name, arguments, *output)


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("ADD", [floats(2), floats(3), 0], "ADD of [2], [3]: the shapes do not broadcast"),
        ("ADD", [floats(2), floats(2), 4], "4 is not a fused activation"),
        ("ADD", [floats(2**16, 1), floats(2**16), 0], "limit of 4 GiB"),
        ("CONCATENATION", [floats(2), floats(2), -1], "axis -1 is out of range"),
        ("CONCATENATION", [floats(2, 2), floats(3, 3), 0], "differ outside axis 0"),
        ("CONV_2D", [IMAGE, floats(2, 1, 1, 4), floats(2), *UNPADDED, 0], "filter is for 4 channels"),
        ("CONV_2D", [IMAGE, floats(2, 1, 1, 3), floats(3), *UNPADDED, 0], "bias must have 2"),
        ("CONV_2D", [IMAGE, floats(2, 5, 1, 3), floats(2), *UNPADDED, 0], "larger than the padded input"),
        (
            "DEPTHWISE_CONV_2D",
            [IMAGE, floats(1, 1, 1, 3), floats(3), *UNPADDED, 2, 0],
            "[1, height, width, 6]",
        ),
        ("MAX_POOL_2D", [IMAGE, 2, 0, 0, 0, 1, 1, 2, 2, 0], "padding must be smaller"),
        ("MAX_POOL_2D", [IMAGE, 0, 0, 0, 0, 0, 1, 2, 2, 0], "must be positive"),
        ("AVERAGE_POOL_2D", [floats(4, 4), *UNPADDED, 2, 2, 0], "input 0 must have rank 4"),
        ("FULLY_CONNECTED", [floats(2, 3), floats(2, 4), floats(2), 0], "rows of 4"),
        ("MEAN", [floats(2), [1], 0], "axis 1 is out of range"),
        ("RESHAPE", [floats(6), [4, -1]], "cannot take the shape [4, -1]"),
        ("RESHAPE", [floats(6), [-1, -1]], "cannot take the shape"),
        ("RESHAPE", [floats(6), [3]], "cannot take the shape"),
        ("SOFTMAX", [floats(2), 0.0], "beta must be positive"),
        ("STRIDED_SLICE", [floats(4), [0], [4], [0], 0, 0, 0], "a stride is 0"),
        ("STRIDED_SLICE", [floats(4), [0], [2], [1], 0, 0, 1], "its slice has 2 elements"),
        ("TRANSPOSE", [floats(2, 2), [0, 0]], "not an order"),
        ("RESIZE_NEAREST_NEIGHBOR", [IMAGE, float("nan"), 1.0, False], "no usable size"),
    ],
)
def test_wrong_shapes_and_values_are_refused_by_compute(api, name, arguments, reason):
    with refused(Result.OP_FAILED, reason):
        run_operation(api, name, arguments, F32)


def graph(api, edges, outputs):
    """RELUs between four operands, of which 0 is the input."""
    model = Model(api)
    for _ in range(4):
        model.operand(PAIR)
    for source, target in edges:
        model.operation("RELU", [source], target)
    model.identify([0], outputs)
    return model


@pytest.mark.parametrize(
    ("edges", "reason"),
    [
        ([(0, 1), (0, 1)], "two operations write operand 1"),
        ([(0, 1), (1, 0)], "writes operand 0"),
        ([(2, 1)], "reads operand 2"),
        ([(0, 2)], "no operation writes the output"),
        ([(0, 1), (2, 3), (3, 2)], "cycle"),
    ],
)
def test_a_broken_graph_is_refused_and_stays_unusable(api, edges, reason):
    model = graph(api, edges, [1])
    with refused(BAD_DATA, reason):
        model.finish()
    with refused(BAD_STATE, "invalid"):
        model.operand(PAIR)
    with refused(BAD_STATE):
        model.execution()


def test_operations_may_be_added_in_any_order(api):
    output = np.ones(2, np.float32)
    model = finished(graph(api, [(3, 1), (2, 3), (0, 2)], [1]))
    api.call("Execution_compute", bind(api, model.execution(), output))
    assert output.tolist() == [0, 2]


def test_a_short_buffer_is_left_alone_and_the_shape_is_still_told(api):
    output, sizes = np.full(2, 7, np.float32), uints(0)
    model = finished(relu_model(api, output_type=operand_type(F32, (0,))))
    execution = bind(api, model.execution(), output[:1])
    with refused(Result.OUTPUT_INSUFFICIENT_SIZE, "takes 8 bytes, but its buffer has 4"):
        api.call("Execution_compute", execution)
    with refused(Result.OUTPUT_INSUFFICIENT_SIZE):
        api.call("Execution_getOutputOperandDimensions", execution, 0, sizes)
    assert (list(sizes), output.tolist()) == ([2], [7, 7])


def test_an_input_needs_all_its_sizes_and_its_declared_quantisation(api):
    execution = finished(relu_model(api, operand_type(F32, (0,)))).execution()
    with refused(BAD_DATA, "every size of an input must be known"):
        api.call("Execution_setInput", execution, 0, None, POINTER, LENGTH)
    quantised = operand_type(Q8, (8,), 0.5)
    execution = finished(relu_model(api, quantised, quantised)).execution()
    with refused(BAD_DATA, "(scale 0.25, zero point 0), but the model was built for"):
        api.call("Execution_setInput", execution, 0, operand_type(Q8, (8,), 0.25), POINTER, LENGTH)


def test_an_omitted_input_fails_the_execution(api, at):
    api.call("Execution_setInput", at.new_execution, 0, None, None, size_t(0))
    api.call("Execution_setOutput", at.new_execution, 0, None, *buffer_of(at.output))
    with refused(Result.OP_FAILED, "omitted"):
        api.call("Execution_compute", at.new_execution)
    with refused(BAD_STATE, "failed"):
        output_shape(api, at.new_execution)


def test_each_thread_has_its_own_last_error(api):
    with refused(NULL):
        api.call("Model_finish", None)
    other = threading.Thread(target=api.library.ANeuralNetworksExecution_compute, args=[None])
    other.start()
    other.join()
    assert api.library.PyjvmNnapi_lastError() == b"ANeuralNetworksModel_finish: model is null"
