"""Going on with a unit in a new worker, with each `before` matched by one `after`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.model.action import Action, child_at
from paramixel.model.events import Progress, Surrounded
from paramixel.model.status import FAILED, PASSED, Status
from paramixel.model.stop import Stop

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame


class Retiring(BaseException):
    """Unwinds a spent worker's frames, leaving their nodes unfinished for the next worker."""


def take_up(frame: Frame, progress: Progress) -> None:
    frame.worker.resuming = True
    frame.extras = progress.extras
    if frame.action.children and frame.action.role_at(0) == "before":
        if 0 in progress.ranks or 0 in progress.unfinished:
            frame.set_up = progress.set_up
        frame.set_up_died = 0 in progress.ranks
        frame.needs_set_up = progress.ranks.get(0) == PASSED.rank and not progress.blocked
        tearing_down = any(frame.action.role_at(slot) == "after" for slot in progress.unfinished)
        if (frame.set_up or tearing_down) and progress.surroundings is not None:
            # An `after` may delete by relative path, so it must stand where `before` left it.
            frame.found_surroundings = frame.worker.surroundings.changes()
            frame.worker.surroundings.apply(*progress.surroundings)
        if progress.blocked:
            _block(frame)


def prepare(frame: Frame) -> None:
    """Called before new work starts in `frame`: that is when its set-up must be alive, and clean."""
    worker = frame.worker
    if frame.stopped:
        return
    around = []
    for each in frame.upwards():
        if each.set_up is not None and (worker.spent or each.needs_set_up):
            around.append(each)
        if each.role != "body":
            if worker.spent:
                return
            if each.role == "after":
                break
    for each in around:
        each.needs_set_up = False
    for each in around:
        last = len(each.action.children) - 1
        if each.set_up and each.action.role_at(last) == "after":
            _run_again(each, last)
        leave_dead_surroundings(each)
    if worker.spent:
        raise Retiring
    for each in reversed(around):
        if each.stopped:
            return
        each.set_up_died = False
        each.scope.store.replica.drop_lost()
        if _run_again(each, 0) is not PASSED:
            _block(each)


def run_before(container: Frame, hook: Frame) -> Status:
    status = hook.go()
    # Threads share the surroundings, so they are nobody's own.
    if not container.threaded and any(changes := container.worker.surroundings.changes()):
        container.worker.journal.send(Surrounded(container.path, changes))
    return status


def leave_dead_surroundings(frame: Frame) -> None:
    """Teardown that is lost cannot undo them, and set-up must not find them."""
    if frame.found_surroundings is not None:
        frame.worker.surroundings.apply(*frame.found_surroundings)
        frame.found_surroundings = None


def _run_again(container: Frame, slot: int) -> Status:
    container.extras += 1
    extra = slot + container.extras * len(container.action.children)
    hook = type(container)(
        container.worker, container, container.action.children[slot], extra, (*container.path, extra)
    )
    hook.role, hook.scope = container.action.role_at(slot), container.scope
    status = run_before(container, hook) if hook.role == "before" else hook.go()
    if status is FAILED or (status is not PASSED and hook.role == "before"):
        container.rank = max(container.rank, status.rank)
        container.note(
            message=f"{hook.action.name} {status} when it was run again: {hook.noted('message') or ''}"
        )
    return status


def _block(container: Frame) -> None:
    container.worker.stops.append(Stop(container.path, "skip", "its set-up could not be rebuilt", 0.0))


def instead_of_running(frame: Frame, progress: Progress) -> Status | None:
    """The outcome of a resumed node that must not run, or None if it may."""
    if _was_driven(frame.action, progress):
        return _finish_without_reentering(frame, progress)
    stop = frame.stop() if progress.tries else None
    if stop is None or stop.kind != "skip":
        return None
    # Under such a stop its set-up has not been rebuilt.
    frame.note(message=f"it failed, and was not tried again because {stop.message}")
    return FAILED


def _was_driven(action: Action, progress: Progress) -> bool:
    """Whether users' code had started a child of this node that is still to be finished."""
    declared = action.slot_count() if action.resumes_after_crash else 0
    return any(slot >= declared for slot in progress.unfinished)


def _finish_without_reentering(frame: Frame, progress: Progress) -> Status:
    """Users' code was driving this node. What it had started goes on, but the node itself cannot."""
    from paramixel.process.serialization import loads
    from paramixel.worker.scope import Scope

    known = {scope.id: scope for scope in frame.scope.chain()}
    for slot, started in progress.unfinished.items():
        if started.origin is None:
            continue
        scope = None
        for id in started.origin.scopes:
            if id not in known:
                known[id] = Scope(id, scope, frame.worker.stores)
                known[id].shared = known[id].recovered = True
            scope = known[id]
        payload = started.origin.payload
        if isinstance(payload, bytes):
            action = frame.custom_calls().made[slot] = loads(payload)
        else:
            action = child_at(frame.action, slot)
        frame.run_child(slot, action, scope, started.origin)
    frame.note(message="its worker died, and it cannot be entered again")
    return FAILED
