"""The parent's one loop: waits for workers, signals and timers, and feeds the engine."""

from __future__ import annotations

import os
import select
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from paramixel.model.events import NOBODY, Covered, Payload, Problem
from paramixel.process import polling
from paramixel.process.site import LocalSite, Site
from paramixel.worker import coverage

if TYPE_CHECKING:
    from paramixel.driver.signals import Interruptions
    from paramixel.engine.engine import Engine
    from paramixel.engine.workers import Site as EngineSite
    from paramixel.model.action import Action
    from paramixel.model.report import Report
    from paramixel.model.scheduler import RemoteScheduler
    from paramixel.worker.spec import WorkerSpec

HOLD_OFF = 0.02
"""After reading results, how long to let more gather. A worker that needs an answer rings at once."""
_LONGEST_WAIT = 3600.0
_STALL = 0.05
_NURSERY_LOST = "a process that forks workers for inherit=True or Isolated has died"


def _excuse(engine: Engine, busy: float) -> None:
    if busy > _STALL:
        engine.excuse(busy)


class Pool:
    """Implements `engine.workers.Sites`."""

    def __init__(self, home: Site, spec: WorkerSpec, root: Action, remotes: set[RemoteScheduler]) -> None:
        self.home = home
        self._sites: list[Site] = [home]
        self._remotes: dict[RemoteScheduler, Site] = {}
        self._reading: Site = home
        self._polls: dict[bool, tuple[dict[int, int], select.poll]] = {}
        try:
            for scheduler in remotes:
                self._remotes[scheduler] = scheduler.open_site(spec, root, home)
                self._sites.append(self._remotes[scheduler])
        except BaseException:
            self.end(None, float)
            raise

    def inherited(self, number: int) -> Site:
        assert isinstance(self._reading, LocalSite)
        self._sites.append(LocalSite(self._reading.take_nursery(number), has_tree=True))
        return self._sites[-1]

    def remote(self, scheduler: RemoteScheduler) -> Site:
        return self._remotes[scheduler]

    def close(self, site: EngineSite) -> None:
        for each in self._sites:
            if each is site:
                each.close(kill=False)

    def halt(self) -> None:
        for site in self._sites:
            site.halt()

    def pack(self, action: Action) -> Payload:
        from paramixel.process.cloud import pack

        return pack(action)

    def run(
        self,
        engine: Engine,
        report: Report,
        interruptions: Interruptions,
        now: Callable[[], float],
        waiting: Callable[[], float | None],
    ) -> None:
        alarm, sound = os.pipe()
        interruptions.wake = lambda: os.write(sound, b"!")
        try:
            quiet_until = 0.0
            while True:
                if interruptions.act(engine, report, now()):
                    engine.abandon("a second signal", now())
                elif self.home.ended:
                    report.errors.append("the process that starts and watches the workers has died")
                    engine.abandon("the loss of the workers", now())
                began = now()
                due = engine.advance(began)
                if engine.done:
                    return
                wanted = waiting()
                time = now()
                _excuse(engine, time - began)
                eager = time >= quiet_until
                deadlines = (due, None if wanted is None else time + wanted, None if eager else quiet_until)
                until = min((each for each in deadlines if each is not None), default=time + _LONGEST_WAIT)
                ready = self._wait({alarm: select.POLLIN}, eager, min(until - time, _LONGEST_WAIT))
                if alarm in ready:
                    os.read(alarm, 64)
                time = now()
                # Nothing may be decided by the clock on stale news.
                everything = time >= until or alarm in ready
                if self._read(engine, ready, everything, now) and time >= quiet_until:
                    quiet_until = time + HOLD_OFF
                _excuse(engine, now() - time)
        finally:
            interruptions.wake = lambda: None
            os.close(alarm)
            os.close(sound)

    def end(self, engine: Engine | None, now: Callable[[], float]) -> None:
        """Kill whatever is left, and hear of the leaks. The keeper goes last, since it adopts the rest."""
        for site in reversed(self._sites[:]):
            site.close(kill=True)
            while not site.ended:
                for number, event in site.read(self._wait({}, False, _LONGEST_WAIT), False):
                    if engine is not None and number == NOBODY:
                        with suppress(Exception):
                            engine.handle(number, event, now())
            self._sites = [each for each in self._sites if each is not site]

    def _wait(self, wanted: dict[int, int], eager: bool, seconds: float) -> set[int]:
        for site in self._sites:
            wanted.update(site.descriptors(eager))
        registered, poll = self._polls.get(eager, (None, None))
        if poll is None or wanted != registered:
            poll = polling.watching(wanted)
            self._polls[eager] = wanted, poll
        return polling.ready(poll, seconds)

    def _read(self, engine: Engine, ready: set[int], everything: bool, now: Callable[[], float]) -> bool:
        heard = False
        for site in self._sites[:]:
            self._reading = site
            for number, event in site.read(ready, everything):
                heard = True
                if type(event) is Covered:
                    coverage.merge(event.data)
                else:
                    engine.handle(number, event, now())
            if site.ended and site is not self.home:
                self._sites.remove(site)
                if isinstance(site, LocalSite) and site.lost:
                    site.capacity = 0
                    engine.handle(NOBODY, Problem("error", _NURSERY_LOST), now())
        return heard
