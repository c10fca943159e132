"""Paramixel runs a tree of test actions across worker processes.

PYTEST_DONT_REWRITE
"""

__version__ = "0.1.0"

TYPE_CHECKING = False  # Not imported, since `typing` is slow to load.
if TYPE_CHECKING:
    from paramixel.actions.container import Container as Container, Policy as Policy
    from paramixel.actions.custom import AbstractAction as AbstractAction
    from paramixel.actions.direct import Direct as Direct, Noop as Noop
    from paramixel.actions.fixture import Fixture as Fixture
    from paramixel.actions.loops import Loop as Loop, Repeat as Repeat, Until as Until
    from paramixel.actions.parallel import Parallel as Parallel
    from paramixel.actions.sequential import Sequential as Sequential
    from paramixel.actions.wrappers import (
        Conditional as Conditional,
        Exclusive as Exclusive,
        Isolated as Isolated,
        Timeout as Timeout,
    )
    from paramixel.adapters.dask.scheduler import DaskScheduler as DaskScheduler
    from paramixel.adapters.pytest.run_fixtures import run_fixture as run_fixture
    from paramixel.discovery.decorators import (
        action_factory as action_factory,
        disabled as disabled,
        priority as priority,
        tag as tag,
    )
    from paramixel.discovery.resolver import Resolver as Resolver
    from paramixel.discovery.selector import Selector as Selector
    from paramixel.listeners.combining import (
        CompositeListener as CompositeListener,
        SafeListener as SafeListener,
    )
    from paramixel.listeners.default import default_listener as default_listener
    from paramixel.listeners.status import StatusListener as StatusListener
    from paramixel.listeners.summary import SummaryListener as SummaryListener
    from paramixel.listeners.tree import TreeSummaryRenderer as TreeSummaryRenderer
    from paramixel.model.action import Action as Action
    from paramixel.model.configuration import Configuration as Configuration
    from paramixel.model.context import Context as Context
    from paramixel.model.errors import (
        AbortedException as AbortedException,
        ConfigurationException as ConfigurationException,
        CrashException as CrashException,
        CycleDetectedException as CycleDetectedException,
        FailException as FailException,
        LostException as LostException,
        ParamixelException as ParamixelException,
        PolicyException as PolicyException,
        ResolverException as ResolverException,
        SkipException as SkipException,
        StoreException as StoreException,
        abort as abort,
        fail as fail,
        skip as skip,
    )
    from paramixel.model.listener import Listener as Listener
    from paramixel.model.report import Report as Report
    from paramixel.model.result import Result as Result
    from paramixel.model.scheduler import (
        AsyncScheduler as AsyncScheduler,
        ProcessPool as ProcessPool,
        ThreadPool as ThreadPool,
    )
    from paramixel.model.status import Status as Status
    from paramixel.model.store import Store as Store
    from paramixel.runner import Runner as Runner
    from paramixel.support.backoff import Backoff as Backoff
    from paramixel.support.cleanup import Cleanup as Cleanup
    from paramixel.support.retry import Retry as Retry

# Names load on first use: the command line and the pytest plugin import this package on every start.
_HOMES = {
    "actions.container": ("Container", "Policy"),
    "actions.custom": ("AbstractAction",),
    "actions.direct": ("Direct", "Noop"),
    "actions.fixture": ("Fixture",),
    "actions.loops": ("Loop", "Repeat", "Until"),
    "actions.parallel": ("Parallel",),
    "actions.sequential": ("Sequential",),
    "actions.wrappers": ("Conditional", "Exclusive", "Isolated", "Timeout"),
    "adapters.dask.scheduler": ("DaskScheduler",),
    "adapters.pytest.run_fixtures": ("run_fixture",),
    "discovery.decorators": ("action_factory", "disabled", "priority", "tag"),
    "discovery.resolver": ("Resolver",),
    "discovery.selector": ("Selector",),
    "listeners.combining": ("CompositeListener", "SafeListener"),
    "listeners.default": ("default_listener",),
    "listeners.status": ("StatusListener",),
    "listeners.summary": ("SummaryListener",),
    "listeners.tree": ("TreeSummaryRenderer",),
    "model.action": ("Action",),
    "model.configuration": ("Configuration",),
    "model.context": ("Context",),
    "model.errors": (
        "AbortedException",
        "ConfigurationException",
        "CrashException",
        "CycleDetectedException",
        "FailException",
        "LostException",
        "ParamixelException",
        "PolicyException",
        "ResolverException",
        "SkipException",
        "StoreException",
        "abort",
        "fail",
        "skip",
    ),
    "model.listener": ("Listener",),
    "model.report": ("Report",),
    "model.result": ("Result",),
    "model.scheduler": ("AsyncScheduler", "ProcessPool", "ThreadPool"),
    "model.status": ("Status",),
    "model.store": ("Store",),
    "runner": ("Runner",),
    "support.backoff": ("Backoff",),
    "support.cleanup": ("Cleanup",),
    "support.retry": ("Retry",),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'paramixel' has no attribute {name!r}")
    value = getattr(__import__(f"paramixel.{_HOME_OF[name]}", fromlist=[name]), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
