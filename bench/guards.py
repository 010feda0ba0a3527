"""What the engine's guards add to a call of MobileNetV2, and to its load. Usage: python -m bench.guards

Both sides run in this process on one thread, and are timed by the processor time that they use.
"""

import functools
import io
import time
import timeit
import warnings
from collections.abc import Callable, Iterator

import torch
import torchvision
from torch.utils.mobile_optimizer import optimize_for_mobile

from bench import timing
from pyjvm_torch import torch_internals
from pyjvm_torch.engine.torchscript import modules, state
from pyjvm_torch.targets import Target

LITE, FULL = Target.parse("lite:2.1.0"), Target.parse("full:2.1.0")


def row(work: str, ours: Callable[[], object], baseline: Callable[[], object], rounds: int) -> timing.Row:
    timed = functools.partial(timeit.timeit, timer=time.process_time, number=1)
    return timing.Row(work, lambda: timed(ours), lambda: timed(baseline), rounds)


def rows(name: str, module: torch.jit.ScriptModule) -> Iterator[timing.Row]:
    content, image = module._save_to_buffer_for_lite_interpreter(), torch.rand(1, 3, 224, 224)

    def load(target: Target, guarded: bool = True) -> Callable[..., object]:
        return modules.load(content, modules.prepare(content, target, name, guarded), target)

    ours = functools.partial(state.as_lite, load(LITE), "forward", (image,))
    own = torch._C._load_for_lite_interpreter_from_buffer(content, None).run_method
    yield row(f"{name}, lite: a call", ours, lambda: state.as_lite(own, "forward", (image,)), 81)
    yield row(f"{name}, lite: a load", lambda: load(LITE), lambda: load(LITE, guarded=False), 4)
    ours = functools.partial(state.as_full, load(FULL), "forward", (image,))
    own = torch_internals.load(io.BytesIO(content))._c._get_method("forward")
    yield row(f"{name}, full: a call", ours, lambda: state.as_full(own, image), 81)


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    scripted = torch_internals.script(torchvision.models.mobilenet_v2().eval())
    for name, module in {"optimised": optimize_for_mobile(scripted), "scripted": scripted}.items():
        for each in rows(name, module):
            timing.report(each)


if __name__ == "__main__":
    main()
