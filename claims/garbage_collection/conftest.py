"""A shorthand for exact figures, and a probe for the claims that need a second core."""

import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from pytest_jitfold import Jitfold


@pytest.fixture
def tally(jitfold: Jitfold) -> Callable[..., None]:
    """`jitfold.check` for a figure that is the same in every run, so that the gate compares it."""
    return partial(jitfold.check, exact=True)


def _busy_cores() -> float:
    """How many cores' worth of CPU time two threads get. Hashing releases the GIL."""
    wall, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda salt: hashlib.pbkdf2_hmac("sha256", b"", salt, 200_000), [b"a", b"b"]))
    return (time.process_time() - cpu) / (time.perf_counter() - wall)


@pytest.fixture(scope="module")
def two_free_cores() -> None:
    """A scheduler can take a while to part two new threads, so they get several tries."""
    if not any(_busy_cores() > 1.8 for _ in range(20)):
        pytest.skip("needs two free cores, and two threads did not get them")
