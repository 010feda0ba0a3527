"""The deprecation warnings that our own calls cause, and that no other call would avoid."""

from __future__ import annotations

import contextlib
import functools
import logging
import warnings
from collections.abc import Iterator

_OURS_OR_TORCHS = r"(pyjvm_torch|torch)(\.|$)"
# The start of each message, and the modules that it may be reported in. A warning that is reported in the
# user's own module matches none of them.
_UNAVOIDABLE = (
    # torch deprecates TorchScript, which is the only format that PyTorch Mobile loads.
    (r"`torch\.jit\.\w+` is (deprecated|not supported in Python)", _OURS_OR_TORCHS),
    # torch warns of a class of its own whenever an exported program is copied.
    (r"`isinstance\(treespec, LeafSpec\)` is deprecated", r"copyreg$"),
    # ExecuTorch's exporter and its quantiser use deprecated parts of torch and of Python.
    ("", r"(executorch|torchao)\."),
)


def _is_not_about_enums(record: logging.LogRecord) -> bool:
    """As torchao is imported, torch logs that the way in which it registers its enums is deprecated."""
    return "register_constant() on Enum subclasses" not in str(record.msg)


@contextlib.contextmanager
def ignoring_our_deprecations() -> Iterator[None]:
    """Hide those warnings for the block, and then restore the caller's filters."""
    logger = logging.getLogger("torch.utils._pytree")
    with warnings.catch_warnings(), contextlib.ExitStack() as restore:
        # A logger keeps one copy of a filter, so each use has its own, which an inner use cannot remove.
        log_filter = functools.partial(_is_not_about_enums)
        logger.addFilter(log_filter)
        restore.callback(logger.removeFilter, log_filter)
        for message, module in _UNAVOIDABLE:
            # torch has changed the category of some between releases.
            for category in (DeprecationWarning, FutureWarning):
                warnings.filterwarnings("ignore", message, category, module)
        yield
