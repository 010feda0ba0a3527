"""CPU time of MobileNetV2 on the reference NNAPI library, as a multiple of an eager call on one thread."""

import statistics
import time
import timeit

import torch
from torchvision.models import mobilenet_v2

from pyjvm_torch import nnapi, torch_internals


def main() -> None:
    torch.set_num_threads(1)
    model, image = mobilenet_v2().eval().requires_grad_(False), torch.randn(1, 3, 224, 224)
    traced = torch_internals.trace(model, image)
    nnapi.library_path()

    start = time.process_time()
    lowered = nnapi.lower(traced, {"forward": {"inputs": nnapi.nhwc(image)}})
    lowering = time.process_time() - start
    eager, call = (
        statistics.median(timeit.repeat(run, timer=time.process_time, number=1, repeat=9))
        for run in (lambda: model(image), lambda: lowered(image))
    )
    print(f"eager call  {eager:.3f} s")
    print(f"NNAPI call  {call:.3f} s, {call / eager:.0f} times as long")
    print(f"lower       {lowering:.3f} s, {lowering / eager:.0f} times as long")


if __name__ == "__main__":
    main()
