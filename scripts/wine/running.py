"""Runs the Windows Python with this process's working folder, input and output."""

import contextlib
import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence

from layout import PYTHON, environment, windows_path

_HOLD_THE_DESKTOP = "import ctypes, sys; ctypes.windll.user32.GetDesktopWindow(); print(flush=True); input()"
_BLOCK = 1 << 16


def python(arguments: Sequence[str]) -> int:
    """Returns the exit status. Under Wine, Python cannot use a Linux file as a stream, so it gets pipes."""
    stdin, stdout, stderr = (None if os.isatty(number) else subprocess.PIPE for number in range(3))
    with _desktop():
        process = _start(arguments, stdin=stdin, stdout=stdout, stderr=stderr)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: process.send_signal(received))
        if process.stdin:
            threading.Thread(target=_pass_input, args=[process], daemon=True).start()
        _pass_output(process)
        status = process.wait()
    return status if status >= 0 else 128 - status


def _start(arguments: Sequence[str], **options: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["wine", windows_path(PYTHON), *arguments], env=environment(), bufsize=0, **options
    )


@contextlib.contextmanager
def _desktop() -> Iterator[None]:
    """Wine's services keep the pipes of whichever program starts them, and a reader would wait for ever."""
    pipe = subprocess.PIPE
    holder = _start(
        ["-I", "-S", "-c", _HOLD_THE_DESKTOP],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    holder.stdout.readline()
    try:
        yield
    finally:
        holder.stdin.close()
        holder.wait()


def _pass_input(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process.stdin:
        while block := os.read(0, _BLOCK):
            process.stdin.write(block)


def _pass_output(process: subprocess.Popen[bytes]) -> None:
    """Ends with the process, though a child that it has left may still hold its pipes."""
    targets = {pipe: number for number, pipe in ((1, process.stdout), (2, process.stderr)) if pipe}
    while targets:
        has_ended = process.poll() is not None
        ready = select.select(list(targets), [], [], 0.1)[0]
        if has_ended and not ready:
            return
        for pipe in ready:
            if not _write(targets[pipe], pipe.read(_BLOCK)):
                del targets[pipe]
                pipe.close()


def _write(descriptor: int, block: bytes) -> bool:
    """Returns whether more may follow."""
    try:
        with open(descriptor, "wb", closefd=False) as stream:
            return stream.write(block) > 0
    except BrokenPipeError:
        return False
