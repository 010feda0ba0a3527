"""NNAPI's C interface through ctypes, with the constants of Android's header written out independently."""

import ctypes
import enum
from dataclasses import dataclass

import numpy as np

from pyjvm_torch.toolchain import native


class Result(enum.IntEnum):
    NO_ERROR = 0
    UNEXPECTED_NULL = 3
    BAD_DATA = 4
    OP_FAILED = 5
    BAD_STATE = 6
    OUTPUT_INSUFFICIENT_SIZE = 8


class Code(enum.IntEnum):
    FLOAT32 = 0
    INT32 = 1
    TENSOR_FLOAT32 = 3
    TENSOR_INT32 = 4
    TENSOR_QUANT8_ASYMM = 5
    BOOL = 6
    TENSOR_FLOAT16 = 8
    FLOAT16 = 10


# fmt: off
OPERATIONS = {
    "ADD": 0, "AVERAGE_POOL_2D": 1, "CONCATENATION": 2, "CONV_2D": 3, "DEPTHWISE_CONV_2D": 4, "DEQUANTIZE": 6,
    "FULLY_CONNECTED": 9, "LOGISTIC": 14, "MAX_POOL_2D": 17, "MUL": 18, "RELU": 19, "RELU1": 20, "RELU6": 21,
    "RESHAPE": 22, "SOFTMAX": 25, "DIV": 30, "MEAN": 31, "STRIDED_SLICE": 35, "SUB": 36, "TRANSPOSE": 37,
    "EXPAND_DIMS": 50, "LOG_SOFTMAX": 64, "PRELU": 71, "QUANTIZE": 72, "TRANSPOSE_CONV_2D": 91,
    "RESIZE_NEAREST_NEIGHBOR": 94,
}
# fmt: on
DTYPES = {
    Code.FLOAT32: np.float32,
    Code.INT32: np.int32,
    Code.TENSOR_FLOAT32: np.float32,
    Code.TENSOR_INT32: np.int32,
    Code.TENSOR_QUANT8_ASYMM: np.uint8,
    Code.BOOL: np.uint8,
    Code.TENSOR_FLOAT16: np.float16,
    Code.FLOAT16: np.float16,
}


class OperandType(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("dimension_count", ctypes.c_uint32),
        ("dimensions", ctypes.POINTER(ctypes.c_uint32)),
        ("scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
    )


def uints(*values):
    return (ctypes.c_uint32 * len(values))(*values)


def operand_type(code, shape=(), scale=0.0, zero_point=0):
    return ctypes.pointer(OperandType(code, len(shape), uints(*shape) if shape else None, scale, zero_point))


def buffer_of(array):
    return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)


class Refused(Exception):
    def __init__(self, function, result, reason):
        super().__init__(f"{function} gave {result!r}: {reason}")
        self.function, self.result, self.reason = function, result, reason


class Api:
    """Calls the library that LIBNEURALNETWORKS_PATH names, else ours, and frees its handles at the end."""

    def __init__(self):
        self.library = ctypes.CDLL(str(native.build("nnapi")))
        self._handles = []

    def call(self, function, *arguments):
        if result := getattr(self.library, f"ANeuralNetworks{function}")(*arguments):
            raise Refused(function, Result(result), self._last_error())

    def create(self, kind, *parent):
        handle = ctypes.c_void_p()
        self.call(f"{kind}_create", *parent, ctypes.byref(handle))
        self._handles.append((kind, handle))
        return handle

    def free_all(self):
        while self._handles:
            kind, handle = self._handles.pop()
            getattr(self.library, f"ANeuralNetworks{kind}_free")(handle)

    def _last_error(self):
        if not hasattr(self.library, "PyjvmNnapi_lastError"):
            return ""
        self.library.PyjvmNnapi_lastError.restype = ctypes.c_char_p
        return self.library.PyjvmNnapi_lastError().decode()


@dataclass
class Value:
    """An operand with its data."""

    code: Code
    data: np.ndarray
    scale: float = 0.0
    zero_point: int = 0

    def __post_init__(self):
        self.data = np.array(self.data, DTYPES[self.code], order="C")

    @property
    def type(self):
        return operand_type(self.code, self.data.shape, self.scale, self.zero_point)

    def real(self):
        return (self.data.astype(np.float64) - self.zero_point) * (self.scale or 1)


def value_of(argument):
    if isinstance(argument, Value):
        return argument
    codes = {bool: Code.BOOL, int: Code.INT32, float: Code.FLOAT32, list: Code.TENSOR_INT32}
    return Value(codes[type(argument)], argument)


class Model:
    def __init__(self, api):
        self.api = api
        self.handle = api.create("Model")
        self._count = 0
        self._constants = []  # NNAPI may keep pointers to them.

    def operand(self, type_):
        self.api.call("Model_addOperand", self.handle, type_)
        self._count += 1
        return self._count - 1

    def set_value(self, index, array):
        self._constants.append(array)
        self.api.call("Model_setOperandValue", self.handle, index, *buffer_of(array))

    def constant(self, argument):
        value = value_of(argument)
        index = self.operand(value.type)
        self.set_value(index, value.data)
        return index

    def operation(self, name, inputs, output):
        code = OPERATIONS[name]
        self.api.call("Model_addOperation", self.handle, code, len(inputs), uints(*inputs), 1, uints(output))

    def identify(self, inputs, outputs):
        lists = len(inputs), uints(*inputs), len(outputs), uints(*outputs)
        self.api.call("Model_identifyInputsAndOutputs", self.handle, *lists)

    def finish(self):
        self.api.call("Model_finish", self.handle)

    def execution(self):
        compilation = self.api.create("Compilation", self.handle)
        self.api.call("Compilation_finish", compilation)
        return self.api.create("Execution", compilation)


def output_shape(api, execution):
    rank = ctypes.c_uint32()
    api.call("Execution_getOutputOperandRank", execution, 0, ctypes.byref(rank))
    sizes = uints(*[0] * rank.value)
    api.call("Execution_getOutputOperandDimensions", execution, 0, sizes)
    return tuple(sizes)


def run_operation(api, name, arguments, code, scale=0.0, zero_point=0):
    """The first argument is the input, and the rest are constants. The output's shape is left open."""
    model = Model(api)
    first = arguments[0]
    inputs = [model.operand(first.type), *map(model.constant, arguments[1:])]
    output = model.operand(operand_type(code, (), scale, zero_point))
    model.operation(name, inputs, output)
    model.identify(inputs[:1], [output])
    model.finish()
    execution = model.execution()
    room = np.zeros(1 << 17, DTYPES[code])
    api.call("Execution_setInput", execution, 0, None, *buffer_of(first.data))
    api.call("Execution_setOutput", execution, 0, None, *buffer_of(room))
    api.call("Execution_compute", execution)
    shape = output_shape(api, execution)
    return room[: np.prod(shape)].reshape(shape)
