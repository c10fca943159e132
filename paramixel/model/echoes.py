"""Tells a second signal from the first one arriving twice."""

from time import monotonic

ECHO_SECONDS = 0.25


class Echoes:
    """`timeout` signals the command and then its group, and launchers pass on a Ctrl-C that we also get."""

    _number = 0
    _until = 0.0

    def is_echo(self, number: int) -> bool:
        now = monotonic()
        if number == self._number and now < self._until:
            return True
        self._number, self._until = number, now + ECHO_SECONDS
        return False
