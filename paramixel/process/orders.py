"""What the parent tells a nursery."""

import struct

from paramixel.model.record import Record

ORDER = struct.Struct("ii")
"""What to do, and to which worker."""
LAUNCH, INTERRUPT, KILL, HALT = range(4)


class Channels(Record):
    """A worker's ends of its links with the parent."""

    journal: int
    """A pipe for its events. Writing to it need not wake the parent."""
    control: int
    """A socket for its orders. A byte sent back on it wakes the parent."""
    permits: int
    stops: int
