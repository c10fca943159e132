"""Which children of a composite may be parted or reordered."""

from collections.abc import Sequence

from paramixel.actions.container import Container
from paramixel.model.action import Action


def body_slots(action: Action) -> Sequence[int]:
    """The declared children, less `before` and `after`."""
    return action.body_slots if isinstance(action, Container) else range(len(action.children))
