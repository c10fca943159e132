import sys

import coverage
import pytest

SHOP = """\
def price(n):
    if n > 1:
        return 2
    return 1

def close():
    return None

def ignored():
    return None

def unused():
    return None
"""
TEST = """
import shop
@pytest.fixture(scope="session")
def open_shop():
    yield; shop.close()
def test_{0}(open_shop): shop.price({0})
@pytest.mark.no_cover
def test_uncovered(): shop.ignored()
"""
WAYS = [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]]


@pytest.fixture
def shop(suite):
    (suite.folder / "shop.py").write_text(SHOP)
    suite.write(test_a=TEST.format(1), test_b=TEST.format(2))
    return suite


def measured(suite):
    data = coverage.CoverageData(str(suite.folder / ".coverage"))
    data.read()
    file = str(suite.folder / "shop.py")
    found = sorted(data.arcs(file) or data.lines(file)), data.contexts_by_lineno(file)
    data.erase()
    assert not list(suite.folder.glob(".coverage.*"))
    return found[0], {line: sorted(names) for line, names in found[1].items() if line != 7}


def under_coverage(suite, *arguments):
    outcome = suite.command(
        sys.executable, "-m", "coverage", "run", "--branch", "--source=.", "-m", *arguments
    )
    assert outcome.code == 0, outcome
    assert "CoverageWarning" not in outcome
    return measured(suite)


def test_coverage_run(shop):
    serial = under_coverage(shop, "pytest")
    assert (2, 3) in serial[0] and (2, 4) in serial[0]
    for flags in WAYS:
        assert under_coverage(shop, "pytest", "--processes=2", *flags) == serial, flags
        assert under_coverage(shop, "paramixel", "run", "-n2", *flags) == serial, flags


def test_coverage_run_on_a_unittest_suite(suite):
    (suite.folder / "shop.py").write_text(SHOP)
    test = "import shop, unittest\nclass T(unittest.TestCase):\n    def test_it(self): shop.price({})"
    for n in (1, 2):
        (suite.folder / f"test_{n}.py").write_text(test.format(n))
    serial = under_coverage(suite, "unittest")
    for flags in WAYS:
        assert under_coverage(suite, "paramixel", "run", "-n2", *flags) == serial, flags


@pytest.mark.parametrize("flags", WAYS)
def test_pytest_cov(shop, flags):
    shop.plugins.append("pytest_cov")
    shop.environment["COVERAGE_CORE"] = "ctrace"  # The default core of Python 3.14 has no contexts.
    options = "--cov=shop", "--cov-branch", "--cov-context=test"
    assert shop.serial(*options).code == 0
    serial = measured(shop)
    assert serial[1][3] == ["test_b.py::test_2|run"] and 10 not in serial[1]
    outcome = shop.run(*options, "--cov-fail-under=83", *flags)
    assert outcome.code == 0, outcome
    assert "Warning" not in outcome
    assert measured(shop) == serial


def test_too_little_coverage_fails_the_run(shop):
    shop.plugins.append("pytest_cov")
    assert shop.run("--cov=shop", "--cov-fail-under=90").code == 1
    shop.environment["PYTEST_ADDOPTS"] = "-p pytest_cov --cov=shop --cov-fail-under=90"
    outcome = shop.paramixel("run")
    assert outcome.code == 1
    assert "Coverage failure" in outcome


def test_a_crash_does_not_lose_what_earlier_tests_covered(shop):
    shop.plugins.append("pytest_cov")
    shop.write(test_a=TEST.format(1) + "def test_dies(): segfault()")
    shop.run("--cov=shop", processes=1)
    assert {3, 4} < set(measured(shop)[0])
