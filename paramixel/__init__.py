"""Paramixel runs a tree of test actions across worker processes.

PYTEST_DONT_REWRITE
"""

__version__ = "0.1.0"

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
    "support.cleanup": ("Cleanup",),
    "support.retry": ("Backoff", "Retry"),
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
