"""Says how far a golden lets results be off, for the first line of a report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from pyjvm_torch.calls.call import Call
from pyjvm_torch.calls.tolerance import (
    LARGE_ALLOWANCE,
    Tolerance,
    applying_to,
    rounding_remark,
    rounding_share,
)
from pyjvm_torch.golden.channels import FEWEST_VALUES
from pyjvm_torch.golden.scales import Array, channel_means, typical
from pyjvm_torch.values.containers import Route
from pyjvm_torch.values.nested import tensors_in


def allowance_remark(calls: Sequence[Call]) -> str | None:
    """What a headline must add if these calls' tolerances let a result be off by 1% or more."""
    rules = [rule for call in calls for rule in call.tolerances.values()]
    share = max([*_output_shares(calls), *_channel_shares(calls)], default=0.0)
    if share < LARGE_ALLOWANCE or share <= rounding_share(rules):
        return rounding_remark(rules)
    return f"its golden allows results to be off by up to {math.ceil(round(share * 100, 6))}%"


def _outputs(calls: Sequence[Call]) -> Iterator[tuple[str, Route, Tolerance, Array]]:
    """Each float output that has a tolerance of its own and is not all zeros, with its magnitudes."""
    for call in calls:
        for route, tensor in tensors_in(call.expected).items() if call.tolerances else ():
            rule = applying_to(route, call.tolerances)
            if rule.settings() and not rule.within and tensor.is_floating_point():
                values: torch.Tensor = tensor.to_dense().double().nan_to_num(0, 0, 0).abs()
                if values.any():
                    yield call.method, route, rule, values.numpy(force=True)


def _output_shares(calls: Sequence[Call]) -> Iterator[float]:
    """For each output, its allowance as a fraction of a typical value."""
    for _, _, rule, magnitudes in _outputs(calls):
        if rule.rms is not None:
            yield rule.rms / math.sqrt(np.square(magnitudes).mean())
        elif rule.step is not None:
            yield rule.steps * rule.step / typical(magnitudes) + rounding_share([rule])
        else:
            # A relative bound multiplies a value's magnitude plus its scale, which is as large again.
            yield (rule.atol or 0) / typical(magnitudes) + 2 * (rule.rtol or 0) + rounding_share([rule])


def _channel_shares(calls: Sequence[Call]) -> Iterator[float]:
    """For each axis, the allowance of its loosest channel. A fault must get past that channel's best call."""
    tightest: dict[tuple[object, ...], Array] = {}
    for method, route, rule, magnitudes in _outputs(calls):
        for axis, bounds in enumerate(rule.channel_rms or ()):
            size = len(bounds)
            if magnitudes.shape[axis : axis + 1] != (size,) or magnitudes.size < FEWEST_VALUES * size:
                continue
            # A channel that is mostly 0 has no typical value.
            is_dense = channel_means(magnitudes > 0, axis) > 0.5
            shares = np.full(size, np.inf)
            np.divide(bounds, np.sqrt(channel_means(np.square(magnitudes), axis)), shares, where=is_dense)
            key = method, route, axis, size
            tightest[key] = np.minimum(shares, tightest.get(key, np.inf))
    for shares in tightest.values():
        yield float(shares[np.isfinite(shares)].max(initial=0))
