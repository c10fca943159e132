"""From collected items to the tree that the engine runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.actions.parallel import Group, Parallel
from paramixel.actions.wrappers import Exclusive
from paramixel.adapters.pytest import execution
from paramixel.adapters.pytest.private import plugins
from paramixel.model import setting_forms
from paramixel.model.action import Action
from paramixel.model.errors import ConfigurationException, PolicyException
from paramixel.model.ids import UNNAMED_ROOT, next_free, numbered
from paramixel.model.status import Status

if TYPE_CHECKING:
    from paramixel.model.frame import Frame

_OUR_MARKS = frozenset(("time_limit", "timeout", "isolated", "forked", "exclusive", "xdist_group"))


class Test(Action):
    """It holds only an id, so it means the same in a worker that has collected for itself."""

    always_leaf = True
    result_kind = "pytest"
    pinned_id: str

    def __init__(self, name: str, id: str) -> None:
        self.name = name
        self.pinned_id = id

    def execute(self, frame: Frame) -> Status:
        assert execution.current is not None
        return execution.current.run(frame, self.pinned_id)  # type: ignore[arg-type]

    def execute_isolated(self, frame: Frame) -> Status:
        assert execution.current is not None
        return execution.current.run_isolated(frame, self.pinned_id)  # type: ignore[arg-type]


def by_id(items: Sequence[pytest.Item]) -> dict[str, pytest.Item]:
    return dict(zip(numbered([item.nodeid for item in items]), items, strict=True))


def build_tree(
    items: Mapping[str, pytest.Item], split: str, others: Sequence[Action] = (), *, keep_order: bool = True
) -> Parallel:
    """A Group for each run of one file's items, or without `keep_order` for each file. Then `others`."""
    groups: dict[tuple[str, object], tuple[str, bool, list[Action]]] = {}
    path, runs = None, 0
    for id, item in items.items():
        test: Action = Test(item.name, id)
        marks = [mark for mark in item.iter_markers() if mark.name in _OUR_MARKS]
        together = ""
        if marks:
            test, together = _with_marks(test, item, marks)
        if together:
            key: tuple[str, object] = together, None
        else:
            if item.path is not path and item.path != path:
                path, runs = item.path, runs + 1
            key = "", runs if keep_order else path
        if key not in groups:
            groups[key] = together or id.partition("::")[0] or item.path.name, bool(together), []
        groups[key][2].append(test)
    taken = {UNNAMED_ROOT, *items, *(other.pinned_id or other.id_segment or other.name for other in others)}
    uses: dict[str, int] = {}
    children = [
        Group(name, tests, ordered=split != "test", whole=whole or split == "file").replace(
            pinned_id=next_free(name, taken, uses)
        )
        for name, whole, tests in groups.values()
    ]
    return Parallel("all tests", [*others, *children]).replace(pinned_id=UNNAMED_ROOT)


def ids_by_group(root: Action) -> list[list[str]]:
    groups = (
        [test.pinned_id for test in _tests_in(child)] for child in root.children if isinstance(child, Group)
    )
    return [ids for ids in groups if ids]


def adopt_limits_of_pytest_timeout(
    root: Action, items: Mapping[str, pytest.Item], *, has_own_default: bool
) -> None:
    for test in _tests_in(root):
        item = items[test.pinned_id]
        if test.time_limit is None and item.get_closest_marker("timeout"):
            limit = plugins.limit_of_pytest_timeout(item)
            test.time_limit = limit if has_own_default else limit or 0


def _tests_in(action: Action) -> Iterator[Test]:
    for child in action.children:
        if isinstance(child, Test):
            yield child
        else:
            yield from _tests_in(child)


def _with_marks(test: Action, item: pytest.Item, marks: list[pytest.Mark]) -> tuple[Action, str]:
    """The unit, and the name of the group that must stay in one worker. The closest mark comes first."""
    leaf, id = test, test.pinned_id
    locks: dict[str, Any] = {}
    groups = set()
    has_plugin = item.config.pluginmanager.has_plugin
    for mark in marks:
        try:
            if mark.name == "time_limit" or (mark.name == "timeout" and not has_plugin("timeout")):
                seconds = _argument(mark, 0, "seconds" if mark.name == "time_limit" else "timeout")
                if leaf.time_limit is None and (seconds is not None or mark.name == "time_limit"):
                    leaf.time_limit = setting_forms.seconds(seconds)
            elif mark.name == "isolated" or (mark.name == "forked" and not has_plugin("pytest_forked")):
                leaf.wants_isolation = True
            elif mark.name == "xdist_group":
                groups.add(str(_argument(mark, 0, "name", "default")))
            elif mark.name == "exclusive":
                lock = Exclusive(
                    "lock", leaf, lock=_argument(mark, 0, "lock"), slots=_argument(mark, 1, "slots", 1)
                )
                locks.setdefault(lock.lock, lock)
        except PolicyException as error:
            raise ConfigurationException(f"{id}: in the {mark.name} mark, {error}") from None
        except ValueError as wanted:
            raise ConfigurationException(f"{id}: the {mark.name} mark needs {wanted}") from None
    # Every test takes its locks in the same order, so none can deadlock.
    for name in sorted(locks, reverse=True):
        test = locks[name].replace(name=f"lock {name}", children=(test,), pinned_id=f"{id} (lock {name})")
    return test, "@" + "_".join(sorted(groups)) if groups else ""


def _argument(mark: pytest.Mark, position: int, name: str, default: object = None) -> Any:
    return mark.args[position] if position < len(mark.args) else mark.kwargs.get(name, default)
