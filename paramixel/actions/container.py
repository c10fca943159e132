"""Children between a set-up and a teardown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from paramixel.actions.base import ActionLike, Composite
from paramixel.actions.direct import as_action, as_actions
from paramixel.actions.sequential import run_in_order
from paramixel.model import checks
from paramixel.model.action import Action, Role
from paramixel.model.errors import PolicyException
from paramixel.model.frame import Frame
from paramixel.model.status import PASSED


class _PolicyFields(NamedTuple):
    dependent: bool
    shuffle: bool
    seed: int | None


class Policy(_PolicyFields):
    """How a Container runs its children. With no `seed`, each run shuffles differently."""

    __slots__ = ()

    def __new__(cls, dependent: bool = True, shuffle: bool = False, seed: int | None = None) -> Self:
        for label, flag in (("dependent", dependent), ("shuffle", shuffle)):
            if not isinstance(flag, bool):
                raise PolicyException(f"{label} must be True or False, not {flag!r}")
        if seed is not None:
            checks.whole_number("seed", seed, least=-(2**63))
        return super().__new__(cls, dependent, shuffle, seed)


_DEFAULT_POLICY = Policy()


class Container(Composite):
    """`before`, the children, then always `after`. `children` holds all three, in that order."""

    result_kind = "container"
    before: Action | None
    after: Action | None
    policy: Policy

    def __init__(
        self,
        name: str,
        children: Iterable[ActionLike],
        *,
        before: ActionLike | None = None,
        after: ActionLike | None = None,
        policy: Policy = _DEFAULT_POLICY,
    ) -> None:
        if not isinstance(policy, Policy):
            raise PolicyException(f"the policy of {name!r} must be a Policy, not {policy!r}")
        first, last = (None if hook is None else as_action(hook) for hook in (before, after))
        super().__init__(
            name,
            children=_between(first, as_actions(children), last),
            before=first,
            after=last,
            policy=policy,
            dependent=policy.dependent,
        )

    @property
    def body_slots(self) -> range:
        return range(self.before is not None, len(self.children) - (self.after is not None))

    def role_at(self, slot: int) -> Role:
        slot %= len(self.children)
        if slot == 0 and self.before is not None:
            return "before"
        return "after" if self.after is not None and slot == len(self.children) - 1 else "body"

    def keeping(self, children: Mapping[int, Action]) -> Self:
        """As for any composite, but `before` and `after` always stay."""
        slots = self.body_slots
        body = [child for slot, child in children.items() if slot in slots]
        return self.replace(children=_between(self.before, body, self.after))

    def execute(self, frame: Frame) -> None:
        if self.before is None or frame.run(0) is PASSED:
            run_in_order(self, frame, self._order(frame), self.policy.dependent)
        else:
            frame.skip(self.body_slots, f"{self.before.name} did not pass")
        if self.after is not None:
            frame.run(len(self.children) - 1)

    def _order(self, frame: Frame) -> Sequence[int]:
        if not self.policy.shuffle:
            return self.body_slots
        import random

        seed = self.policy.seed
        if seed is None:
            # The same in every worker, so that the order holds across a crash.
            seed = hash((frame.run_seed, frame.path)) % 2**32
            frame.note(message=f"shuffled with seed {seed}")
        slots = list(self.body_slots)
        random.Random(seed).shuffle(slots)
        return slots


def _between(before: Action | None, body: Iterable[Action], after: Action | None) -> tuple[Action, ...]:
    return tuple([action for action in (before, *body, after) if action is not None])
