"""The pieces in which bytes cross the scheduler, which reads only their kind. It travels by value."""

URGENT, PATIENT, RECEIPT, GONE = range(4)
"""A patient one may wait there for company. A receipt is sent straight back, to say that all before it has
arrived. GONE is the scheduler's last, once it has passed on all that it had from a worker."""

HEADER = 3
_LARGEST = 2**16 - 1


def pack(kind: int, data: bytes) -> bytes:
    pieces = [data[start : start + _LARGEST] for start in range(0, len(data) or 1, _LARGEST)]
    return b"".join(bytes([kind]) + len(piece).to_bytes(HEADER - 1) + piece for piece in pieces)


def take(buffer: bytearray) -> list[bytes]:
    """Remove the whole packets from its start. The first byte of each is its kind."""
    packets = []
    while len(buffer) >= (end := HEADER + int.from_bytes(buffer[1:HEADER])):
        packets.append(bytes(buffer[:end]))
        del buffer[:end]
    return packets
