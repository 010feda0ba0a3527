"""Compares two arrays of one shape and dtype. ``pyjvm.golden.Numbers`` is the Java twin."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyjvm_torch.calls.tolerance import RTOL_BY_DTYPE, Tolerance
from pyjvm_torch.golden.scales import Array, by_channel, channel_means, typical

# Dequantising rounds, so equal codes may give floats that are this share of a step apart.
_STEP_SLACK = 0.01


class ValueFault(NamedTuple):
    element: str
    message: str


class Numbers:
    def __init__(self, actual: Array, expected: Array, dtype: str, tolerance: Tolerance) -> None:
        self._shape = expected.shape
        self._actual = actual.ravel()
        self._expected = expected.ravel()
        self._dtype = dtype
        self._tolerance = tolerance
        self._floating = dtype in RTOL_BY_DTYPE
        with np.errstate(all="ignore"):
            self._error = self._errors()

    @property
    def largest_error(self) -> float:
        return 0.0 if self._tolerance.within else float(self._error.max(initial=0))

    def fault(self) -> ValueFault | None:
        tolerance = self._tolerance
        with np.errstate(all="ignore"):
            if tolerance.within and self._dtype != "bool":
                return self._outside(*tolerance.within)
            if tolerance.within or not self._error.any():
                return None
            has_row_rule = tolerance.top_k is not None or tolerance.cosine is not None
            if self._floating and (has_row_rule or tolerance.bounds_rms):
                return self._by_groups()
            return self._by_elements()

    def relative_errors(self) -> Array:
        """Each error as a share of what ``rtol`` multiplies. It is NaN where that has no meaning."""
        with np.errstate(all="ignore"):
            shares: Array = self._error / self._sizes()
        return np.where(np.isfinite(shares), shares, np.nan)

    def _sizes(self) -> Array:
        magnitudes = np.abs(_finite_or_zero(self._expected)).reshape(self._shape)
        overall = typical(magnitudes)
        return np.ravel(
            magnitudes + (by_channel(magnitudes, overall) if self._tolerance.per_channel else overall)
        )

    def _errors(self) -> Array:
        """Zero where two elements are the same, NaN included, and infinite where only one is finite."""
        actual, expected = self._actual, self._expected
        error: Array = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
        if self._floating:
            error[np.isnan(error)] = np.inf
            error[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
            return error
        # Doubles cannot tell large neighbouring integers apart.
        return np.where(actual == expected, 0, np.maximum(error, 1))

    def _outside(self, low: float, high: float) -> ValueFault | None:
        actual = self._actual.astype(np.float64)
        outside = np.flatnonzero(~(np.isfinite(actual) & (low <= actual) & (actual <= high)))
        if not outside.size:
            return None
        return ValueFault(
            _index(outside[0], self._shape),
            f"expected a finite value from {show(low)} to {show(high)}, "
            f"got {show(self._actual[outside[0]])}. Values outside: {outside.size} of {actual.size}.",
        )

    def _by_elements(self) -> ValueFault | None:
        tolerance = self._tolerance
        if tolerance.step is not None and (self._floating or self._dtype in ("uint8", "int8")):
            return self._by_steps(tolerance.step)
        allowed = np.zeros_like(self._error)
        if self._floating:
            rtol = RTOL_BY_DTYPE[self._dtype] if tolerance.rtol is None else tolerance.rtol
            allowed = (tolerance.atol or 0.0) + (rtol + tolerance.rounding) * self._sizes()
        wrong = (self._error > allowed) | np.isinf(self._error)
        share = tolerance.share if tolerance.step is None else None
        if np.count_nonzero(wrong) <= (share or 0.0) * wrong.size:
            wrong = np.isinf(self._error)
        if not wrong.any():
            return None
        worst = self._worst(wrong)
        bounded = self._floating and np.isfinite(self._error[worst])
        return self._report(wrong, f", where {show(allowed[worst], 3)} is allowed" if bounded else "")

    def _by_steps(self, step: float) -> ValueFault | None:
        steps, share = self._tolerance.steps, self._tolerance.share
        rounding = self._tolerance.rounding * self._sizes() if self._floating else 0.0
        wrong = self._error > (steps + _STEP_SLACK) * step + rounding
        if wrong.any():
            counted = show(self._error[self._worst(wrong)] / step, 3)
            return self._report(wrong, f", or {counted} steps of {show(step, 3)} (limit: {steps})")
        moved = self._error > _STEP_SLACK * step
        if share is not None and np.count_nonzero(moved) > share * moved.size:
            return self._report(moved, f", and a share of {show(share, 3)} may differ")
        return None

    def _by_groups(self) -> ValueFault | None:
        """By the rules that look at rows, at channels or at the whole."""
        tolerance = self._tolerance
        not_finite = np.isinf(self._error)
        if not_finite.any():
            return self._report(not_finite, "")
        width = self._shape[-1] if self._shape else 1
        actual, expected = self._actual.reshape(-1, width), self._expected.reshape(-1, width)
        fault = None
        if tolerance.top_k is not None:
            fault = self._top_k(actual, expected, tolerance.top_k)
        if not fault and tolerance.cosine is not None:
            fault = self._cosine(_finite_or_zero(actual), _finite_or_zero(expected), tolerance.cosine)
        if not fault and tolerance.bounds_rms:
            fault = self._rms()
        if not fault and (tolerance.rtol, tolerance.atol, tolerance.step) != (None, None, None):
            fault = self._by_elements()
        return fault

    def _rms(self) -> ValueFault | None:
        squares, allowed = np.square(self._error).reshape(self._shape), self._tolerance.rms
        for axis, bounds in enumerate(self._tolerance.channel_rms or ()):
            if bounds and (message := _channel_fault(squares, axis, np.array(bounds))):
                return ValueFault("", message)
        if allowed is not None and (whole := np.sqrt(squares.mean())) > allowed:
            return ValueFault("", f"the RMS error is {show(whole, 3)}, where {show(allowed, 3)} is allowed.")
        return None

    def _top_k(self, actual: Array, expected: Array, k: int) -> ValueFault | None:
        actual, expected = (np.where(np.isnan(rows), -np.inf, rows) for rows in (actual, expected))
        found, wanted = (np.argsort(-rows, axis=1, kind="stable")[:, :k] for rows in (actual, expected))
        # Places are judged by expected value, so that an exact tie may fall either way.
        earned, due = (np.take_along_axis(expected, order, axis=1) for order in (found, wanted))
        wrong = np.argwhere(earned != due)
        if not wrong.size:
            return None
        row, place = wrong[0]
        return ValueFault(
            _index(row, self._shape[:-1]),
            f"expected the top {found.shape[1]} to be {_listed(wanted[row])}, got {_listed(found[row])}; "
            f"the margin was {show(abs(due[row, place] - earned[row, place]), 3)}. "
            f"Rows that differ: {len(set(wrong[:, 0]))} of {len(expected)}.",
        )

    def _cosine(self, actual: Array, expected: Array, least: float) -> ValueFault | None:
        same = (actual == expected).all(axis=1)
        lengths = np.sqrt((actual * actual).sum(axis=1)) * np.sqrt((expected * expected).sum(axis=1))
        cosines = np.where(same, 1, _finite_or_zero((actual * expected).sum(axis=1) / lengths))
        row = int(cosines.argmin())
        if cosines[row] >= least:
            return None
        return ValueFault(
            _index(row, self._shape[:-1]),
            f"expected a cosine of at least {show(least)}, got {show(cosines[row])}. "
            f"Rows that differ: {np.count_nonzero(cosines < least)} of {len(cosines)}.",
        )

    def _worst(self, wrong: Array) -> int:
        return int(np.where(wrong, self._error, -1).argmax())

    def _report(self, wrong: Array, limit: str) -> ValueFault:
        worst = self._worst(wrong)
        return ValueFault(
            _index(worst, self._shape),
            f"expected {show(self._expected[worst])}, got {show(self._actual[worst])}. "
            f"Values that differ: {np.count_nonzero(wrong)} of {wrong.size}; "
            f"the largest error is {show(self._error[worst], 3)}{limit}.",
        )


def _channel_fault(squares: Array, axis: int, bounds: Array) -> str | None:
    if squares.shape[axis : axis + 1] != bounds.shape:
        shape = _listed(squares.shape)
        return f"the tolerance has {bounds.size} bounds for axis {axis}, and the shape is {shape}."
    errors = np.sqrt(channel_means(squares, axis))
    if not (wrong := np.count_nonzero(errors > bounds)):
        return None
    worst = (errors - bounds).argmax()
    return (
        f"channel {worst} of axis {axis} has an RMS error of {show(errors[worst], 3)}, where "
        f"{show(bounds[worst], 3)} is allowed. Channels that differ: {wrong} of {bounds.size}."
    )


def _finite_or_zero(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


def _index(flat: int, shape: tuple[int, ...]) -> str:
    return _listed(np.unravel_index(flat, shape)) if shape else ""


def _listed(indices: Iterable[Any]) -> str:
    return str([int(index) for index in indices])


def show(number: Any, digits: int = 7) -> str:
    if isinstance(number, np.bool_):
        return str(number).lower()
    return str(number) if isinstance(number, np.integer) else f"{number:.{digits}g}"
