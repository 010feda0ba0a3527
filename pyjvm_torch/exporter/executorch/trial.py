"""Exports and calls a tiny model, to show that the installed torch and ExecuTorch work together."""

from __future__ import annotations

import torch

from pyjvm_torch.engine.executorch.binding import binding
from pyjvm_torch.errors import SetupError
from pyjvm_torch.exporter.executorch.lowering import lower
from pyjvm_torch.torch_internals.versions import incompatible


def export_and_call() -> None:
    """Raises ``SetupError`` if they do not. A wrong pair can also crash, so call this in a child process."""
    layer, example = torch.nn.Linear(2, 2).requires_grad_(False), torch.ones(1, 2)
    try:
        content = lower({"forward": torch.export.export(layer, (example,))}).content
        module = binding().load(content)
        (result,) = binding().run(module, "forward", [example.numpy()])
        torch.testing.assert_close(torch.as_tensor(result), layer(example), rtol=1e-4, atol=1e-4)
    except SetupError:
        raise
    except Exception as error:
        raise incompatible(f"a linear layer fails ({str(error).strip().splitlines()[0]})") from error
