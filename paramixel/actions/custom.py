"""The base for users' own actions."""

from collections.abc import Iterable

from paramixel.actions.base import ActionLike
from paramixel.actions.direct import as_actions
from paramixel.model import checks
from paramixel.model.action import Action


class AbstractAction(Action):
    """Extend it and define `run(context)`."""

    def __init__(self, name: str, children: Iterable[ActionLike] = ()) -> None:
        self.name = checks.text("an action's name", name)
        self.children = as_actions(children)
