"""The one JVM of this process, and the in-process transport to it."""

from pyjvm_torch.jvm.classes import java_errors, jclass, set_class_finder, translate
from pyjvm_torch.jvm.owner import (
    configure,
    configure_calls,
    heap_limit,
    is_running,
    limit_heap,
    set_property,
    setting,
    start,
    start_worker,
)

__all__ = [
    "configure",
    "configure_calls",
    "heap_limit",
    "is_running",
    "java_errors",
    "jclass",
    "limit_heap",
    "set_class_finder",
    "set_property",
    "setting",
    "start",
    "start_worker",
    "translate",
]
