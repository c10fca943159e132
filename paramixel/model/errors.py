"""Exceptions that tests raise to choose an outcome, and those that the framework raises."""

from typing import NoReturn

from paramixel.model.status import ABORTED, FAILED, SKIPPED, Status


class OutcomeException(Exception):
    """A deliberate outcome, as opposed to an unexpected exception."""

    status: Status


class FailException(OutcomeException):
    """Something was checked and did not hold."""

    status = FAILED


class SkipException(OutcomeException):
    """The author chose not to run this."""

    status = SKIPPED


class AbortedException(OutcomeException):
    """A precondition was not met, so nothing was checked."""

    status = ABORTED


def fail(message: str = "") -> NoReturn:
    raise FailException(message)


def skip(message: str = "") -> NoReturn:
    raise SkipException(message)


def abort(message: str = "") -> NoReturn:
    raise AbortedException(message)


class ParamixelException(Exception):
    """Bad input. The command line prints the message alone and exits 2."""


class ConfigurationException(ParamixelException):
    """A setting is unknown or has a bad value, or workers cannot be started with it."""


class CycleDetectedException(ParamixelException):
    """An action contains itself."""


class PolicyException(ParamixelException, ValueError):
    """An action, a policy or a retry was given a value that makes no sense."""


class ResolverException(ParamixelException):
    """A target or a factory could not be turned into actions."""


class StoreException(Exception):
    """A Store value cannot be read or changed from this process."""


class LostException(StoreException):
    """What is needed died with a worker. In teardown this is no second failure."""


class CrashException(Exception):
    """Stands for a dead worker in `Result.exception`."""


class Interrupted(KeyboardInterrupt):
    """Raised inside a running test when its time is up or the run is cancelled.

    Test frameworks and `except Exception` already let a KeyboardInterrupt through.
    """
