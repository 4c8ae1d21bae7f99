"""Seed what a module draws from torch's global generators, and leave those as they were."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Dropout takes no generator of its own, so the threads of a process take turns at the global ones.
DRAWING = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the generator of the CPU, and that of the device if it is a GPU."""
    generators = [torch.default_generator]
    if device and device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or 0])
    with DRAWING:
        states = [one.get_state() for one in generators]
        try:
            for one in generators:
                one.manual_seed(seed)
            yield
        finally:
            for one, state in zip(generators, states, strict=True):
                one.set_state(state)
