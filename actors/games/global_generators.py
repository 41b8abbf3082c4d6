"""Seeds `random` and `np.random`, which home-made games often draw from in place of their own."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@contextlib.contextmanager
def global_generators_restored() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
