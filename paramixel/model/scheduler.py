"""Where the children of a Parallel run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paramixel.model.checks import whole_number

if TYPE_CHECKING:
    from concurrent.futures import Future

    from paramixel.model.action import Action
    from paramixel.model.context import Context
    from paramixel.model.result import Result


class AsyncScheduler:
    """A scheduler of your own defines `run_async`. It is called in the worker that holds the Parallel."""

    def run_async(self, action: Action, context: Context) -> Future[Result]:
        """Arrange for `context.run(action)` to be called, on any thread, and return its future."""
        raise NotImplementedError(f"{type(self).__name__} must define run_async(action, context)")


class ProcessPool(AsyncScheduler):
    """Worker processes, the default. `processes` caps a subtree within the run's own limit.

    With `inherit`, workers fork from the process where the Parallel stands, and so have all that
    it has loaded.
    """

    def __init__(self, processes: int | None = None, *, inherit: bool = False) -> None:
        self.processes = None if processes is None else whole_number("processes", processes)
        self.inherit = inherit

    def run_async(self, action: Action, context: Context) -> Future[Result]:
        return context.run_async(action, scheduler=self)


class ThreadPool(AsyncScheduler):
    """Threads in the worker that holds the Parallel. They share its memory, output and fate."""

    def __init__(self, threads: int) -> None:
        self.threads = whole_number("threads", threads)

    def run_async(self, action: Action, context: Context) -> Future[Result]:
        return context.run_async(action, scheduler=self)


class RemoteScheduler(ProcessPool):
    """Worker processes on other machines. They have slots of their own, beside the run's."""

    def open_site(self, spec: Any, root: Action, home: Any) -> Any:
        """Called in the parent before anything runs: a `process.site.Site` that shares `home`'s Store.

        Raises ConfigurationException if the tree cannot run there.
        """
        raise NotImplementedError
