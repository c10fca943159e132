"""The command line's own messages, and output whose reader may have gone."""

from __future__ import annotations

import os
import sys
from contextlib import suppress


def complain(message: str) -> None:
    from paramixel.listeners.text import safe_block

    with suppress(OSError, ValueError):
        print(f"paramixel: {safe_block(message)}", file=sys.stderr, flush=True)


def flush_output() -> None:
    """Flush now. What cannot be written, as when `head` has had enough, is dropped."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is None:
            continue
        try:
            stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except (OSError, ValueError):
            pass
