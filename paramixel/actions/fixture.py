"""A Container around a context manager."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from paramixel.actions.base import ActionLike, BuiltIn
from paramixel.actions.callback import invoke
from paramixel.actions.container import Container
from paramixel.model import checks
from paramixel.model.errors import LostException
from paramixel.model.frame import Frame

Resource = Callable[..., AbstractContextManager[object]]


class Fixture(Container):
    """Enters `resource()`, stores its value under `key`, runs the children, and exits it."""

    result_kind = "fixture"

    def __init__(self, name: str, children: Iterable[ActionLike], *, resource: Resource, key: str) -> None:
        enter = _Enter("enter", resource=checks.function("resource", resource), key=checks.text("key", key))
        super().__init__(name, children, before=enter, after=_Exit("exit"))


class _Enter(BuiltIn):
    result_kind = "direct"
    resource: Resource
    key: str

    def execute(self, frame: Frame) -> None:
        assert frame.parent is not None
        manager = invoke(frame, self.resource)
        if not isinstance(manager, AbstractContextManager):
            raise TypeError(f"resource() must return a context manager, not {manager!r}")
        value = frame.call(manager.__enter__)
        frame.parent.resource = manager
        frame.context().store[self.key] = value


class _Exit(BuiltIn):
    result_kind = "direct"

    def execute(self, frame: Frame) -> None:
        assert frame.parent is not None
        if frame.parent.set_up_died:
            raise LostException("the resource died with its worker")
        manager, frame.parent.resource = frame.parent.resource, None
        if manager is not None:
            frame.call(manager.__exit__, None, None, None)
