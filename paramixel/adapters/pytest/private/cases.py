"""unittest's cases and suites, where pytest runs them."""

from __future__ import annotations

from typing import Any

import pytest


def finish_test_case(item: pytest.Item, in_test_method: bool) -> None:
    """unittest leaves out `tearDown` and the cleanups after an interrupt."""
    case = getattr(item, "_testcase", None)
    if case is not None:
        try:
            if in_test_method:
                case._callTearDown()
        finally:
            case.doCleanups()


def run_in_set_up_module(test: Any, module: str) -> Any:
    """With its class's fixtures, and its module's unless that is `module`."""
    import unittest

    result = unittest.TestResult()
    suite: Any = unittest.TestSuite([test])
    if type(test).__module__ == module:
        suite._handleModuleFixture = suite._handleModuleTearDown = lambda *arguments: None
    suite.run(result)
    return result
