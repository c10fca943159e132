"""What a run prints when no listener is given."""

from typing import TextIO

from paramixel.listeners.combining import CompositeListener
from paramixel.listeners.status import StatusListener
from paramixel.listeners.summary import SummaryListener
from paramixel.model.listener import Listener


def default_listener(stream: TextIO | None = None) -> Listener:
    """Result lines, then the summary. It reads its settings from the runner, and writes to stdout."""
    return CompositeListener(StatusListener(stream), SummaryListener(stream))
