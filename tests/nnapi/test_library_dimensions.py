"""(a + b) + constant on 3x3 tensors, with every mix of known, restated, unknown and wrong sizes."""

import enum
import itertools
from collections import Counter

import numpy as np
import pytest

from tests.nnapi.c_api import DTYPES, Code, Model, Refused, buffer_of, operand_type

SIZE, OTHER_SIZE, UNKNOWN = 3, 2, 0
FAULTS_SHOWN = 5


class Size(enum.Enum):
    KNOWN_AND_RESTATED = enum.auto()
    KNOWN = enum.auto()
    UNKNOWN_THEN_RIGHT = enum.auto()
    UNKNOWN_THEN_WRONG = enum.auto()


PORTS = list(itertools.product(Size, repeat=2))
CONSTANTS = list(itertools.product([Size.KNOWN, Size.UNKNOWN_THEN_RIGHT], repeat=2))
# Absolute and relative.
TOLERANCES = {
    Code.TENSOR_FLOAT32: (1e-5, 1e-5),
    Code.TENSOR_QUANT8_ASYMM: (1, 0),
    Code.TENSOR_FLOAT16: (5 / 1024, 5 / 1024),
}


def declared(port):
    return tuple(SIZE if size in (Size.KNOWN, Size.KNOWN_AND_RESTATED) else UNKNOWN for size in port)


def given(port):
    return tuple(OTHER_SIZE if size is Size.UNKNOWN_THEN_WRONG else SIZE for size in port)


def expected_outcome(a, b, constant, output):
    if UNKNOWN in declared(constant):
        return "fails at build"
    return "fails at compute" if Size.UNKNOWN_THEN_WRONG in (*a, *b, *output) else "succeeds"


class Matrix:
    def __init__(self, api, code):
        self.api, self.code = api, code
        scale = 1.0 if code == Code.TENSOR_QUANT8_ASYMM else 0.0
        shapes = itertools.product((SIZE, OTHER_SIZE, UNKNOWN), repeat=2)
        self.types = {shape: operand_type(code, shape, scale) for shape in shapes}
        self.a, self.b, self.constant = (
            np.random.default_rng(0).uniform(1, 80, (3, 3, 3)).astype(DTYPES[code])
        )
        self.scalar, self.no_activation = operand_type(Code.INT32), np.zeros((), np.int32)

    def outcome(self, a, b, constant, output):
        model = self.build(a, b, constant, output)
        if model is None:
            return "fails at build"
        execution = model.execution()
        result = np.zeros_like(self.a)
        # A wrong size must get past these calls: a refusal here fails the test.
        self.bind("setInput", execution, 0, a, self.a)
        self.bind("setInput", execution, 1, b, self.b)
        self.bind("setOutput", execution, 0, output, result)
        try:
            self.api.call("Execution_compute", execution)
        except Refused:
            return "fails at compute"
        atol, rtol = TOLERANCES[self.code]
        exact = self.a.astype(np.float64) + self.b + self.constant
        return "succeeds" if np.allclose(result, exact, rtol=rtol, atol=atol) else f"gives {result}"

    def build(self, *ports):
        model = Model(self.api)
        a, b, constant, output = (model.operand(self.types[declared(port)]) for port in ports)
        partial, activation = model.operand(self.types[UNKNOWN, UNKNOWN]), model.operand(self.scalar)
        model.set_value(activation, self.no_activation)
        model.operation("ADD", [a, b, activation], partial)
        model.operation("ADD", [partial, constant, activation], output)
        model.identify([a, b], [output])
        try:
            model.set_value(constant, self.constant)
        except Refused:
            with pytest.raises(Refused):
                model.finish()
            return None
        model.finish()
        return model

    def bind(self, function, execution, index, port, array):
        rows, columns = given(port)
        type_ = None if port == (Size.KNOWN, Size.KNOWN) else self.types[rows, columns]
        self.api.call(
            f"Execution_{function}", execution, index, type_, *buffer_of(array.ravel()[: rows * columns])
        )


@pytest.mark.parametrize("code", TOLERANCES, ids=lambda code: code.name)
def test_unknown_dimension_matrix(api, code):
    matrix = Matrix(api, code)
    outcomes, faults = Counter(), []
    for case in itertools.product(PORTS, PORTS, CONSTANTS, PORTS):
        outcome = matrix.outcome(*case)
        api.free_all()
        outcomes[outcome] += 1
        if outcome != expected_outcome(*case):
            faults.append(f"{case} {outcome}")
    assert faults[:FAULTS_SHOWN] == []
    assert outcomes == {"succeeds": 729, "fails at compute": 3367, "fails at build": 12288}
