"""Results and runs that no process produced."""

import io

import paramixel as px
from paramixel.model.result import Crash

PASSED, FAILED, SKIPPED, ABORTED = px.Status.PASSED, px.Status.FAILED, px.Status.SKIPPED, px.Status.ABORTED
SEGFAULT = {"crash": Crash("SIGSEGV", None), "message": "killed by SIGSEGV", "unexpected": True}
HOSTILE = "\x1b[2J\x9b\0\r\ud800 \udcff\uffff\u202e]]></script><script>window.hacked=1</script><!--&\"'é"


def leaf(name, status=PASSED, **fields):
    result = px.Result(name, name, "direct", None)
    defaults = {"finished": True, "started": 0.1, "duration": 0.012, "worker": 0, "pid": 100}
    vars(result).update(defaults | fields, status=status)
    result.in_hook = result.role != "body"
    return result


def node(name, *children, **fields):
    worst = max((child.status for child in children), key=lambda status: status.rank, default=PASSED)
    return leaf(name, **{"status": worst, "kind": "parallel", "leaf": False, "children": children} | fields)


def report_of(*children, root=".", **settings):
    top = node(root, *children)
    for parent in top.walk():
        for child in parent.children:
            for run in (child, *child.attempts):
                run.parent, run.id = parent, f"{parent.id}/{child.name}".removeprefix("./")
    report = px.Report(px.Configuration(**{"processes": 2} | settings))
    report.conclude(top)
    report.planned, report.duration, report.started_at = len(report.tests), 1.0, 1e9
    return report


def shop(**settings):
    """One of each outcome. Worker 1 crashes, and worker 2 replaces it."""
    first_try = leaf("charge", FAILED, message="no answer", traceback="OSError: no answer", started=0.5)
    return report_of(
        node(
            "cart",
            leaf("open", role="before", started=0.0),
            leaf("add", duration=0.2),
            leaf(
                "discount",
                FAILED,
                message="expected 90",
                traceback="AssertionError: expected 90",
                stdout="applying SPRING\n",
                started=0.3,
                duration=0.1,
            ),
        ),
        leaf("resize", FAILED, **SEGFAULT, traceback='File "image.py", line 3', worker=1, duration=0.2),
        node(
            "pay",
            leaf("refund", SKIPPED, message="no sandbox key", started=0.45),
            leaf("charge", attempts=[first_try], stdout="hidden", started=0.6, worker=2, duration=0.1),
        ),
        **settings,
    )


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Run:
    """Drives a listener with a clock that the test moves."""

    def __init__(self, report, stream=None, listener=None):
        self.report, self.configuration = report, report.configuration
        self.stream = stream or io.StringIO()
        self.listener = listener or px.default_listener(self.stream)
        self.now, self.busy = 0.0, []
        self.listener.run_started(self)

    def running(self):
        return self.busy

    def elapsed(self):
        return self.now

    def wait(self, now):
        self.now = now
        return self.listener.run_waiting(self)

    def tell(self, result):
        for child in result.children:
            self.tell(child)
        (self.listener.after_action if result.ran else self.listener.skip_action)(result)

    def finish(self):
        self.tell(self.report.root)
        self.listener.run_completed(self, self.report.root)
        return self


def console(report):
    return Run(report).finish().stream.getvalue()
