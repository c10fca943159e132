"""Result ids: unique in a run, and the same in every run of one tree."""

from __future__ import annotations

from paramixel.model.action import Action

UNNAMED_ROOT = "."
"""The id of the root that discovery builds. It is no part of its children's ids."""


def root_id(action: Action) -> str:
    return action.pinned_id or action.name


def child_ids(parent_id: str, parent: Action) -> list[str]:
    """The id for each slot of `parent`. A repeated one gets `#2`, `#3` and so on."""
    prefix = id_prefix(parent_id)
    children = parent.children
    ids = [child.pinned_id or prefix + (child.id_segment or child.name) for child in children]
    if "/" in "".join([child.name for child in children if not child.pinned_id]):
        _escape_clashing_slashes(ids, len(prefix), parent)
    if ids:
        ids *= parent.slot_count() // len(ids)
    return numbered(ids)


def id_prefix(parent_id: str) -> str:
    return "" if parent_id == UNNAMED_ROOT else parent_id + "/"


def numbered(ids: list[str]) -> list[str]:
    taken = set(ids)
    if len(taken) == len(ids):
        return ids
    uses: dict[str, int] = {}
    unique = []
    for base in ids:
        if base in uses:
            unique.append(next_free(base, taken, uses))
        else:
            uses[base] = 1
            unique.append(base)
    return unique


def next_free(base: str, taken: set[str], uses: dict[str, int]) -> str:
    """Claim `base`, or the first `base#n` that is not taken."""
    candidate = base
    while candidate in taken:
        uses[base] = number = uses.get(base, 1) + 1
        candidate = f"{base}#{number}"
    taken.add(candidate)
    return candidate


def _escape_clashing_slashes(ids: list[str], start: int, parent: Action) -> None:
    """A child named `a/b` must not take the id of `b` inside its sibling `a`."""
    composites = {id for id, child in zip(ids, parent.children, strict=True) if child.children}
    for slot, (id, child) in enumerate(zip(ids, parent.children, strict=True)):
        cuts = (cut for cut in range(start, len(id)) if id[cut] == "/")
        if not child.pinned_id and any(id[:cut] in composites for cut in cuts):
            ids[slot] = id[:start] + id[start:].replace("/", "%2F")
