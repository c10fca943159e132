"""Global random generators across a fork.

Left alone, `random` forgets a seed set at import, and `numpy.random` repeats itself in every child.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_untouched: list[object] = []


def watch_for_seeding() -> None:
    """`gauss` caches a second value, and `seed` clears it: a trace that tells seeded from not."""
    import random

    if random.getstate()[2] is None:
        random.gauss()
    _untouched[:] = [random.getstate()[2]]


class Generators:
    """Their states, as the tests' imports left them."""

    def __init__(self) -> None:
        self._random = sys.modules.get("random")
        self._numpy = sys.modules.get("numpy.random")
        self._random_state: Any = self._random.getstate() if self._random else [None] * 3
        self._random_seeded = bool(_untouched) and self._random_state[2] != _untouched[0]
        bits = self._numpy and self._numpy.mtrand._rand._bit_generator
        # `numpy.random.seed` drops the entropy source that the generator started with.
        seeded = bits and getattr(bits, "seed_seq", True) is None
        self._numpy_state = self._numpy.get_state() if self._numpy and seeded else None
        self.seeded = self._random_seeded or self._numpy_state is not None

    def enter_child(self, number: int) -> None:
        if self._random and not _untouched:
            # Nobody watched, so it may be seeded: the first worker goes on from it, the rest derive.
            self._random.setstate(self._random_state)
            if number:
                self._random.seed(self._random.getrandbits(128) + number)
        if self._numpy and self._numpy_state is None:
            bits = self._numpy.mtrand._rand._bit_generator
            bits.state = type(bits)(int.from_bytes(os.urandom(16))).state
        self.rewind()

    def rewind(self) -> None:
        """Start the seeded ones again, so that the numbers do not depend on who ran what before."""
        if self._random and self._random_seeded:
            self._random.setstate(self._random_state)
        if self._numpy and self._numpy_state is not None:
            self._numpy.set_state(self._numpy_state)

    def before_isolated_fork(self) -> Any:
        """Give numpy's a state drawn from itself, so that children differ and seeds still count."""
        if self._numpy_state is None and (numpy := sys.modules.get("numpy.random")):
            bits = numpy.mtrand._rand._bit_generator
            if type(bits) is numpy.MT19937:  # The usual one, which is slow to seed.
                numpy.set_state(("MT19937", bits.random_raw(624), 624))
            else:
                numpy.set_state(type(bits)(bits.random_raw(2)).state)
        return self._random.getstate() if self._random and self._random_seeded else None

    def after_isolated_fork(self, state: Any) -> None:
        if self._random:
            self._random.setstate(state)
