"""`paramixel list`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from paramixel.actions.validation import check_tree
from paramixel.cli.selection import discover, narrow, prepare_to_import
from paramixel.discovery.history import History
from paramixel.listeners.console import Console
from paramixel.listeners.text import counted, safe_line
from paramixel.model.action import Action, Role
from paramixel.model.ids import child_ids, root_id
from paramixel.model.report import EXIT_NO_TESTS, EXIT_OK
from paramixel.supervision.output import complain, flush_output

if TYPE_CHECKING:
    from paramixel.actions.parallel import Parallel
    from paramixel.cli.main_process import MainProcess
    from paramixel.cli.order import Order
    from paramixel.model.configuration import Configuration

_SCHEMA = 1


def perform(order: Order, process: MainProcess) -> int:
    configuration = order.configuration()
    process.shutdown.grace = configuration.grace
    history = History(configuration.cache_dir)
    prepare_to_import(configuration)
    with _stdout_kept_for_the_list() as console:
        show = partial(_show, configuration, history, console, bool(order.flags.get("json")))
        code = discover(order.arguments, configuration, history, process.note_import, show)
    process.shutdown.note_open_files()
    return code


def _show(
    configuration: Configuration,
    history: History,
    console: Console,
    as_json: bool,
    found: Parallel,
    _: object,
) -> int:
    root: Action = narrow(found, configuration, history)
    if configuration.shuffle is not None:
        from paramixel.discovery.shuffle import shuffled

        root = shuffled(root, configuration.shuffle)
        complain(f"shuffled with seed {configuration.shuffle}")
    tests = check_tree(root).tests
    if as_json:
        import json

        tree = _as_json(root, root_id(root), "body")
        console.write(json.dumps({"schema": _SCHEMA, "tests": tests, "root": tree}) + "\n")
    else:
        console.write("".join(_lines(root, root_id(root), "")) + counted(tests, "test") + "\n")
    return EXIT_OK if check_tree(found).tests or getattr(found, "taken_shard", None) else EXIT_NO_TESTS


@contextmanager
def _stdout_kept_for_the_list() -> Iterator[Console]:
    """What test modules print, on import or at exit, goes to stderr."""
    flush_output()
    with open(os.dup(1), "w", encoding=sys.stdout.encoding) as stream:
        os.dup2(2, 1)
        yield Console(stream)


def _children(action: Action, id: str) -> Iterator[tuple[Action, str, Role]]:
    """Each once, with the id of its first run."""
    if action.children:
        ids = child_ids(id, action)
        for slot, child in enumerate(action.children):
            yield child, ids[slot], action.role_at(slot)


def _lines(parent: Action, parent_id: str, indent: str) -> Iterator[str]:
    for action, id, role in _children(parent, parent_id):
        notes = [action.result_kind] * (not action.is_leaf()) + [role] * (role != "body")
        remark = f"  ({', '.join(notes)})" if notes else ""
        yield f"{indent}{safe_line(id)}{remark}\n"
        yield from _lines(action, id, indent + "  ")


def _as_json(action: Action, id: str, role: Role) -> dict[str, object]:
    node: dict[str, object] = {"name": action.name, "id": id, "kind": action.result_kind, "role": role}
    if not action.is_leaf():
        node["children"] = [_as_json(*child) for child in _children(action, id)]
    return node
