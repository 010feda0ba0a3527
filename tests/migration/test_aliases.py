"""Aliases and writes that the grammar of generated programs does not have."""

import pytest
import torch
from torch import Tensor, nn

from pyjvm_torch import torch_internals
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.migration.refusal import Unconvertible
from tests.migration.support import assert_same, converted, loaded, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same_as_its_file(content, calls):
    assert_same(converted(content, calls[0]), loaded(content), *calls)


class Views(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        whole = torch.arange(6.0)
        self.first, self.second = whole[first], whole[second]

    def forward(self, x: Tensor) -> Tensor:
        self.first += x
        return self.first * self.second


def test_attributes_that_overlap_in_the_file_are_refused():
    with pytest.raises(Unconvertible, match="aten::add_ in .* held twice, in first and second"):
        converted(saved(Views(slice(0, 3), slice(2, 5))), (torch.ones(3),))


def test_attributes_side_by_side_in_one_storage_convert():
    assert_same_as_its_file(saved(Views(slice(0, 6, 2), slice(1, 6, 2))), [(torch.ones(3),)] * 3)


def test_a_constant_of_a_trace_keeps_what_is_written_to_it():
    total = torch.zeros(3)

    class Adds(nn.Module):
        def forward(self, x):
            return total.add_(x) * 2

    assert_same_as_its_file(saved(Adds(), torch.ones(3)), [(torch.randn(3),) for _ in range(3)])


class Statistics(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.variance = torch.zeros(2), torch.ones(2)

    def forward(self, x: Tensor) -> Tensor:
        y = torch.batch_norm(x, None, None, self.mean, self.variance, True, 0.25, 1e-5, False)
        return y + self.mean * self.variance


def test_a_write_that_the_schema_only_hints_at():
    assert_same_as_its_file(saved(Statistics()), [(torch.randn(4, 2),) for _ in range(3)])


class Holder:
    def __init__(self, value: Tensor):
        self.value = value


class Objects(nn.Module):
    def forward(self, x: Tensor, flag: bool):
        holder, x = Holder(x * 2), x.unsqueeze_(0)
        same = holder
        if flag:
            holder.value = holder.value + 1
        return same.value + x


def test_an_object_that_a_branch_changes_and_an_argument_that_is_only_reshaped():
    content = torch_internals.script(Objects()).save_to_buffer()
    calls = [(torch.randn(3), flag) for flag in (True, False)]
    assert_same_as_its_file(content, calls)
    assert not converted(content, calls[0]).flat.written


class QuantizedView(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        whole = torch.quantize_per_tensor(x, 0.1, 128, torch.quint8)
        whole[0].relu_()
        return whole.dequantize()


def test_a_write_to_a_view_of_a_quantised_tensor_is_refused():
    with quantized_engine(), pytest.raises(Unconvertible, match="aten::relu_ in .* may share"):
        converted(saved(QuantizedView()), (torch.randn(2, 3),))


class Smallest(nn.Module):
    def forward(self, x: Tensor, wants_index: bool) -> Tensor:
        values, indices = x.kthvalue(2)
        return indices if wants_index else values


def test_an_index_that_follows_no_rule_is_refused():
    with pytest.raises(Unconvertible, match="aten::kthvalue in .* equal values"):
        converted(saved(Smallest()), (torch.randn(4), True), freeze=["wants_index"])


class Swaps(nn.Module):
    def forward(self, x: Tensor, flag: bool):
        front, back = x + 1, torch.zeros(4)
        for _ in range(2):
            front.fill_(-2)
            if flag:
                front, back = back, front
        return front, back


def test_buffers_that_a_branch_swaps_in_a_loop():
    calls = [(torch.ones(4), flag) for flag in (False, True, True, False)]
    assert_same(converted(saved(Swaps()), calls[0]), Swaps(), *calls)


class Reverses(nn.Module):
    def forward(self, x: Tensor, n: int):
        kept, chosen = [x, x + 1], [x * 2, x * 3]
        if n > 0:
            if n % 2 == 1:
                chosen = kept
            chosen.reverse()
        return kept


def test_a_write_to_a_list_that_an_inner_branch_chose_is_refused():
    with pytest.raises(Unconvertible, match="aten::reverse in .* may share"):
        converted(saved(Reverses()), (torch.ones(2), 1))


class TwoRoutes(nn.Module):
    def forward(self, x: Tensor, first: bool, second: bool):
        shared = x + 1
        maybe = shared if first else x - 1
        (shared if second else maybe).zero_()
        return shared, maybe


def test_a_write_that_has_two_routes_to_one_tensor():
    calls = [(torch.full([2], 3.0), first, second) for first in (True, False) for second in (True, False)]
    assert_same(converted(saved(TwoRoutes()), calls[0]), TwoRoutes(), *calls)


class TwoRoutesInABranch(nn.Module):
    def forward(self, x: Tensor, first: bool, second: bool, writes: bool):
        shared = x + 1
        maybe = shared if first else x - 1
        if writes:
            (shared if second else maybe).zero_()
        return shared, maybe


def test_two_routes_out_of_a_branch_are_refused():
    with pytest.raises(Unconvertible, match="aten::zero_ in .* may share"):
        converted(saved(TwoRoutesInABranch()), (torch.ones(2), True, True, True))
