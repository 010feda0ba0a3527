import warnings

import torch
from torch.utils.mobile_optimizer import optimize_for_mobile

from pyjvm_torch import torch_internals
from pyjvm_torch.engine.torchscript.state import quantized_engine
from pyjvm_torch.migration.arguments import Arguments
from pyjvm_torch.migration.conversion import convert
from pyjvm_torch.parity.layers.unpacking import load_unpacked
from pyjvm_torch.ptl import read_model
from pyjvm_torch.values.nested import copied


def saved(module, example=None, *, optimize=False):
    """The bytes of a lite file: traced if there is an example, and else scripted."""
    with warnings.catch_warnings(), quantized_engine():
        warnings.simplefilter("ignore")
        module = module.eval()
        scripted = (
            torch_internals.script(module)
            if example is None
            else torch_internals.trace(module, example, strict=False)
        )
        return (
            optimize_for_mobile(scripted) if optimize else scripted
        )._save_to_buffer_for_lite_interpreter()


def loaded(content):
    with quantized_engine():
        return load_unpacked(content)


def converted(content, *calls, method="forward", dynamic=None, freeze=()):
    module, signature = loaded(content), read_model(content).methods[method]
    defaults = [each.default_value for each in module._c._get_method(method).schema.arguments[1:]]
    return convert(module, signature, Arguments.of(signature, calls, defaults, dynamic or {}, freeze))


def assert_same(conversion, reference, *calls, **tolerance):
    """The exported program, run by PyTorch, gives what ``reference`` does in these calls, in order."""
    program = conversion.program.module(check_guards=False)
    for call in calls:
        actual, arguments = program(*conversion.arguments.flatten(call)), copied(call)
        with torch.no_grad(), quantized_engine():
            expected = conversion.flat.outputs_for(reference(*arguments), arguments)
        torch.testing.assert_close(tuple(actual), expected, **tolerance)


def operators(conversion):
    return [str(node.target) for node in conversion.program.graph.nodes if node.op == "call_function"]
