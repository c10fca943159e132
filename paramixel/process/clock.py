"""A clock that tests cannot patch or freeze."""

from collections.abc import Callable
from functools import partial
from time import CLOCK_MONOTONIC, clock_gettime

clock: Callable[[], float] = partial(clock_gettime, CLOCK_MONOTONIC)
