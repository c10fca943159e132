"""One wait for descriptors, for loops that are not worth a lasting poll object."""

import select


def wait(descriptors: dict[int, int], seconds: float) -> set[int]:
    poll = select.poll()
    for descriptor, mask in descriptors.items():
        poll.register(descriptor, mask)
    return {descriptor for descriptor, _ in poll.poll(max(seconds, 0) * 1000)}
