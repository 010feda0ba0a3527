"""Starts the JVM, once, and gets it safely through signals, forks and exit."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import os
import re
import threading
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pyjvm_torch.errors import SetupError, UsageError
from pyjvm_torch.targets import DEFAULT_RUNTIME, DEFAULT_TARGET, Runtime, Target
from pyjvm_torch.toolchain import host, java, launch

_DEFAULT_SETTINGS = {"target": DEFAULT_TARGET, "runtime": DEFAULT_RUNTIME}
_OPTIONS = (
    # Tensors are shared by address, and a buffer's address is private.
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    # To run the shutdown hooks when a thread would keep the JVM from ending.
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    # Leaves SIGTERM, SIGHUP and SIGQUIT to Python.
    "-Xrs",
    # The JVM puts a guard page this deep in Python's own stack. At its default, 1 MB, deep recursion crashes.
    "-Xss8m",
    # No file in the temporary folder for a killed process to leave behind.
    "-XX:-UsePerfData",
)
# Direct buffers hold the tensors of Python's calls, and would otherwise get the heap's limit too.
_WITH_A_HEAP_LIMIT = "-XX:MaxDirectMemorySize=8g"
# This collector compacts all of the heap. The default one never moves a large array, so that whether
# the next one fits would depend on the tests before.
_COMPACTING = ("-XX:+UseSerialGC", "-Xmn32m", "-XX:MetaspaceSize=256m")
_MILLISECONDS_TO_WAIT_AT_EXIT = 3000
_SETS_THE_COLLECTOR = re.compile(r"-XX:\+Use(?!Serial)\w+GC\b")
_SETS_THE_HEAP = re.compile(r"-Xm[xs]|-XX:(Max|Initial)(HeapSize|RAM)")

_lock = threading.RLock()
_heap_megabytes: int | None = None
_classpath: list[Path] = []
_options: list[str] = []
_configure_calls: list[tuple[list[Path], list[str]]] = []
_properties: dict[str, str | None] = {}
_callbacks: list[Any] = []
_running = False
_forked = False
_checks_signals = False


def configure(*, classpath: Iterable[str | os.PathLike[str]] = (), options: Iterable[str] = ()) -> None:
    """Add to the classpath and the options of the JVM, before it starts.

    Args:
        classpath: Jars and folders of classes.
        options: Options of the ``java`` command, such as ``"-Xmx2g"``.

    Raises:
        UsageError: The JVM is running already, and lacks one of these.
    """
    entries = [Path(entry).absolute() for entry in classpath]
    options = list(options)
    with _lock:
        _configure_calls.append((entries, options))
        new_entries = [entry for entry in entries if entry not in _classpath]
        new_options = [option for option in options if option not in _options]
        if _running and (late := [*map(str, new_entries), *new_options]):
            raise UsageError(
                f"The JVM is running already, so it cannot take {', '.join(late)}.",
                "Call jvm.configure before the first use of Module, IValue, Tensor or jclass.",
            )
        _classpath.extend(new_entries)
        _options.extend(new_options)


def configure_calls() -> list[tuple[list[Path], list[str]]]:
    """The classpath and options of each call of ``configure`` so far, refused ones too."""
    return list(_configure_calls)


def limit_heap(megabytes: int | None) -> None:
    """Set the heap's size for the JVM that is yet to start. An option of the user's, such as -Xmx, wins."""
    global _heap_megabytes
    _heap_megabytes = megabytes


def heap_limit() -> int | None:
    """The size that ``limit_heap`` has set, unless the user's options replace it."""
    return None if _is_among_the_options(_SETS_THE_HEAP) else _heap_megabytes


def _is_among_the_options(pattern: re.Pattern[str]) -> bool:
    variables = (os.environ.get(name, "") for name in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"))
    return any(map(pattern.search, [*_options, *variables]))


def _heap_options() -> list[str]:
    collector = () if _is_among_the_options(_SETS_THE_COLLECTOR) else _COMPACTING
    return [f"-Xmx{megabytes}m", _WITH_A_HEAP_LIMIT, *collector] if (megabytes := heap_limit()) else []


def is_running() -> bool:
    return _running


def start() -> None:
    """Start the JVM, unless it is running. The first use of ``Module`` or ``jclass`` does this for you.

    Raises:
        SetupError: No suitable Java is found, other code has started a JVM, or this process was forked from
            one that has a JVM.
    """
    if not _running:
        with _lock:
            if not _running:
                _start()
    if not _checks_signals and threading.current_thread() is threading.main_thread():
        _check_signals_while_waiting()


def _check_signals_while_waiting() -> None:
    """Python runs a signal's handler only between its own instructions, and only on the main thread.

    So while that thread waits for a worker, Java calls a function that does nothing. What a handler raises
    there, for Ctrl-C or a timeout, ends the call.
    """
    global _checks_signals
    import jpype

    _checks_signals = True
    jpype.JClass("pyjvm.host.Embedding").runWhileThisThreadWaits(runnable(lambda: None))


def runnable(function: Callable[[], None]) -> Any:
    import jpype

    # Given a dict, JPype finds the method by Python code, and swallows a Ctrl-C that falls there.
    return jpype.JProxy("java.lang.Runnable", inst=types.SimpleNamespace(run=function))


def start_worker(target: Target, runtime: Runtime) -> None:
    """Start the worker for these settings in the background, if they need one and it is not running.

    A missing runtime is installed first, here and not by Java, so that Ctrl-C can stop that.
    """
    import jpype

    command = launch.worker_command(runtime, target)
    start()
    settings = jpype.JClass("pyjvm.host.Settings")(str(target), str(runtime))
    jpype.JClass("pyjvm.host.Engines").startEarly(settings, command)


def set_property(name: str, value: str | None) -> str | None:
    """Set or clear a Java system property, now or once the JVM starts. Returns the value that it had."""
    with _lock:
        if _running:
            return _set_in_java(name, value)
        previous, _properties[name] = _properties.get(name), value
        return previous


def _set_in_java(name: str, value: str | None) -> str | None:
    import jpype

    system = jpype.JClass("java.lang.System")
    previous = system.clearProperty(name) if value is None else system.setProperty(name, value)
    return None if previous is None else str(previous)


def setting(name: str) -> str:
    """The ``target`` or ``runtime`` that a load uses when it names none: Java's ``pyjvm.<name>`` property."""
    import jpype

    start()
    return str(jpype.JClass("java.lang.System").getProperty(f"pyjvm.{name}", _DEFAULT_SETTINGS[name]))


def _start() -> None:
    global _running
    import jpype

    if _forked:
        raise SetupError(
            "This process was forked from one with a running JVM, and a JVM does not survive a fork.",
            "Use the 'spawn' start method (for a DataLoader, multiprocessing_context='spawn').",
        )
    if jpype.isJVMStarted():
        raise SetupError(
            "Other code has started this process's JVM, without our classes and options.",
            "Replace its "
            "jpype.startJVM(...) with pyjvm_torch.jvm.configure(classpath=..., options=...) and jvm.start().",
        )
    runtime = java.find()
    # Last, so that a real Android framework wins. Without either, JPype cannot reflect on the loaders.
    classpath = [*host.classpath(), *_classpath, host.android_signatures()]
    # An FFT in some builds of torch sets LANG=C unseen by Python, and Java could then open no accented path.
    if language := os.environ.get("LANG"):
        os.putenv("LANG", language)
    # HotSpot takes SIGSEGV in normal work. Any change to the handler after its start is fatal.
    faulthandler.disable()
    try:
        jpype.startJVM(
            str(runtime.library),
            *_OPTIONS,
            *_heap_options(),
            *_options,
            classpath=classpath,
            convertStrings=False,
            interrupt=False,
        )
    except (OSError, RuntimeError, SystemError) as error:
        raise SetupError(
            f"Java {runtime.version} at {runtime.home} did not start: {error}.",
            "Check the JVM options and JAVA_TOOL_OPTIONS, or set JAVA_HOME to another JDK.",
        ) from None
    # pytest and others switch it back on later, so from here on that call does nothing.
    faulthandler.enable = lambda *_, **__: None
    # JPype's hooks ask Java to collect after Python does, which hangs in a forked child.
    gc.callbacks[:] = [hook for hook in gc.callbacks if "jpype" not in str(getattr(hook, "__module__", ""))]
    jpype.JClass("pyjvm.host.Embedding").offerEngine(
        jpype.JProxy("java.util.function.BiFunction", dict={"apply": _connect})
    )
    for name, value in _properties.items():
        if value is not None:
            _set_in_java(name, value)
    atexit.register(_stop)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_abandon)
    if threading.current_thread() is not threading.main_thread():
        # The starting thread is no daemon to Java, and the exit would wait for it.
        jpype.JClass("java.lang.Thread").detach()
    _running = True


def _connect(control_address: int, grow: Callable[[int], None]) -> Any:
    # Imported only now, so that the JVM can start while torch is still being imported.
    from pyjvm_torch.jvm.transport import connect

    callback = connect(int(control_address), grow)
    _callbacks.append(callback)
    return callback


def _stop() -> None:
    """Runs just before JPype's own exit hook, which would wait for ever on a thread that never ends."""
    import jpype
    import jpype.config

    if not _running or not jpype.isJVMStarted():
        return
    for callback in _callbacks:
        callback.closeToOtherThreads()
    embedding = jpype.JClass("pyjvm.host.Embedding")
    # A Java thread that goes on in Python code, such as a stand-in, while Python ends aborts the process.
    embedding.awaitCallsOfPython(_MILLISECONDS_TO_WAIT_AT_EXIT)
    if embedding.hasLingeringThreads():
        jpype.config.onexit = False
        jpype.JClass("org.jpype.JPypeContext").freeResources = False
        embedding.runShutdownHooks()


def _abandon() -> None:
    global _lock, _running, _forked
    import jpype.config

    _lock, _running, _forked = threading.RLock(), False, True
    jpype.config.onexit = False
