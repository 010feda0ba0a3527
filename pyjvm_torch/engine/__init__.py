"""Does what the AAR's native code does on a phone: converts values, checks them and runs the model.

Apart from our ``ptl`` package this needs only torch, back to 1.9 on Python 3.9, because release
runtimes run it too.
"""

import os


def quiet_idle_threads() -> None:
    """For a process of our own, before it imports torch.

    OpenMP's idle threads spin, and so do XNNPACK's. With no spare core they starve each other, and an
    optimised model runs tens of times slower.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
