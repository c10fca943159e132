"""Which composites may have their children parted or reordered."""

from collections.abc import Sequence

from paramixel.actions.container import Container
from paramixel.actions.sequential import Sequential
from paramixel.model.action import Action


def body_slots(action: Action) -> Sequence[int]:
    """The declared children, less `before` and `after`."""
    return action.body_slots if isinstance(action, Container) else range(len(action.children))


def is_dependent(action: Action) -> bool:
    """Whether each of its children counts on those before it."""
    if isinstance(action, Container):
        return action.policy.dependent
    return isinstance(action, Sequential) and action.dependent
