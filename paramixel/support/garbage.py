"""Sparing the garbage collector the work of scanning many long-lived objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = 200_000


def spare_all_objects() -> None:
    """Move them straight to the oldest generation, unexamined."""
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    usual, *older = gc.get_threshold()
    gc.set_threshold(_RARELY, *older)
    try:
        yield
    finally:
        spare_all_objects()
        if gc.get_threshold()[0] == _RARELY:  # Otherwise users' code has made its own choice.
            gc.set_threshold(usual, *gc.get_threshold()[1:])
