"""Benchmarks. Every process of one, a baseline's too, has OpenMP set as a worker has."""

from pyjvm_torch.engine import quiet_idle_threads

quiet_idle_threads()
