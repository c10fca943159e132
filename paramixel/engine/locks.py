"""The named locks of `Exclusive`. A holder is a node, so a lock is kept across a crash."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable

from paramixel.model.action import Path, contains


class Waiter:
    def __init__(self, path: Path, lock: str, slots: int, wake: Callable[[str | None], None]) -> None:
        self.path = path
        self.lock = lock
        self.slots = slots
        self.wake = wake
        """Called with None when it gets the lock, or with why it stopped waiting."""


class Locks:
    def __init__(self) -> None:
        self.held: dict[Path, str] = {}
        self.rebuilding: set[Path] = set()
        """The hooks that run again after a crash. The holders in their Container lend them their slots."""
        self._holders: Counter[str] = Counter()
        self._waiters: dict[str, deque[Waiter]] = {}
        self._slots: dict[str, int] = {}
        self._wanted_below: dict[Path, Counter[str]] = {}
        """For each holder, the locks that nodes inside it wait for. It cannot finish before they do."""

    def holders_above(self, path: Path) -> list[Path]:
        """Those that cannot finish before this node does."""
        return [holder for holder in self.held if contains(holder, path) or self._lends_to(holder, path)]

    def _lends_to(self, holder: Path, path: Path) -> bool:
        return any(
            contains(hook, path) and contains(hook[:-1], holder) and not contains(hook, holder)
            for hook in self.rebuilding
        )

    def try_acquire(self, path: Path, lock: str, slots: int) -> bool:
        self._slots[lock] = slots
        above = [holder for holder in self.holders_above(path) if self.held[holder] == lock]
        if any(contains(holder, path) for holder in above):
            return True
        if self._holders[lock] - len(above) >= slots:
            return False
        self.held[path] = lock
        self._holders[lock] += 1
        self._wanted_below[path] = Counter()
        return True

    def wait(self, waiter: Waiter) -> str | None:
        """Queue it, unless it would wait for ever. Then say why."""
        holders = self._count(waiter, 1)
        stuck = self._deadlocked() if holders else set()
        if waiter.lock in stuck:
            self._count(waiter, -1)
            holding = ", ".join(repr(self.held[holder]) for holder in holders)
            involved = ", ".join(sorted(map(repr, stuck)))
            return (
                f"deadlock: waiting for the lock {waiter.lock!r} while holding {holding} "
                f"would never end (locks involved: {involved})"
            )
        queue = self._waiters.setdefault(waiter.lock, deque())
        # The others in the queue may be waiting for its lender.
        is_borrower = any(self._lends_to(holder, waiter.path) for holder in holders)
        queue.insert(0 if is_borrower else len(queue), waiter)
        return None

    def release_within(self, path: Path) -> None:
        """Free what this finished node held, and any lock taken for a child that never ran."""
        for holder in [holder for holder in self.held if contains(path, holder)]:
            lock = self.held.pop(holder)
            self._holders[lock] -= 1
            del self._wanted_below[holder]
            queue = self._waiters.get(lock)
            while queue and self.try_acquire(queue[0].path, lock, queue[0].slots):
                waiter = queue.popleft()
                self._count(waiter, -1)
                waiter.wake(None)

    def dismiss(self, chosen: Callable[[Waiter], bool], reason: str) -> None:
        for lock, queue in list(self._waiters.items()):
            leaving = [waiter for waiter in queue if chosen(waiter)]
            if leaving:
                gone = set(leaving)
                self._waiters[lock] = deque(waiter for waiter in queue if waiter not in gone)
            for waiter in leaving:
                self._count(waiter, -1)
                waiter.wake(reason)

    def wanted_within(self, path: Path) -> set[str]:
        queues = self._waiters.items()
        return {lock for lock, queue in queues if any(contains(path, each.path) for each in queue)}

    def _count(self, waiter: Waiter, change: int) -> list[Path]:
        holders = [holder for holder in self.holders_above(waiter.path) if holder != waiter.path]
        for holder in holders:
            self._wanted_below[holder][waiter.lock] += change
        return holders

    def _deadlocked(self) -> set[str]:
        """The full locks whose every holder waits, within itself, for such a lock."""
        stuck = {lock for lock, count in self._holders.items() if count >= self._slots[lock]}
        while True:
            freed = {
                lock
                for holder, lock in self.held.items()
                if lock in stuck and stuck.isdisjoint(+self._wanted_below[holder])
            }
            if not freed:
                return stuck
            stuck -= freed
