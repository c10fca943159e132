"""The parent's orders and replies, for however many of a worker's threads are waiting."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

from paramixel.model.events import Reply
from paramixel.model.record import Record


class Mailbox:
    """Whichever waiting thread comes first reads for all, so an ordinary worker has no extra thread."""

    def __init__(self, receive: Callable[[], list[Record]]) -> None:
        self.new_request = count(1).__next__
        self._receive = receive
        self._changed = threading.Condition()
        self._reading = False
        self._orders: deque[Record] = deque()
        self._replies: dict[int, Any] = {}
        self._callbacks: dict[int, Callable[[Any], None]] = {}
        self._collector: threading.Thread | None = None

    def next_order(self) -> Record:
        self._wait_until(lambda: bool(self._orders))
        return self._orders.popleft()

    def reply_to(self, request: int) -> Any:
        self._wait_until(lambda: request in self._replies)
        return self._replies.pop(request)

    def on_reply(self, request: int, callback: Callable[[Any], None]) -> None:
        """Call this before the request is sent. The callback comes on another thread."""
        with self._changed:
            self._callbacks[request] = callback
            if self._collector is None:
                self._collector = threading.Thread(
                    target=self._collect, name="paramixel-futures", daemon=True
                )
                self._collector.start()

    def _collect(self) -> None:
        while True:
            self._wait_until(lambda: not self._replies.keys().isdisjoint(self._callbacks))
            with self._changed:
                due = [request for request in self._replies if request in self._callbacks]
                calls = [(self._callbacks.pop(request), self._replies.pop(request)) for request in due]
                last = not self._callbacks
                if last:
                    self._collector = None
            for callback, value in calls:
                callback(value)
            if last:
                return

    def _wait_until(self, done: Callable[[], bool]) -> None:
        while True:
            with self._changed:
                while self._reading and not done():
                    self._changed.wait()
                if done():
                    return
                self._reading = True
            messages = self._receive()
            with self._changed:
                for message in messages:
                    if isinstance(message, Reply):
                        self._replies[message.request] = message.value
                    else:
                        self._orders.append(message)
                self._reading = False
                self._changed.notify_all()
