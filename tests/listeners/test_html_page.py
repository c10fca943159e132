import shutil

import pytest
from made_up import FAILED, HOSTILE, SEGFAULT, leaf, node, report_of, shop

from paramixel.listeners.reports import write_reports

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs chromium and chromedriver on PATH")


class Page:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.browser.execute_script(script, selector)

    def names(self):
        return self.texts(".row .title")

    def click(self, selector):
        self.all(selector)[0].click()

    def point(self, lane, fraction):
        from selenium.webdriver import ActionChains

        canvas = self.all("canvas")[lane]
        offset = (fraction - 0.5) * canvas.size["width"]
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(canvas, offset, 0)

    def is_painted(self, lane, fraction):
        script = (
            "const [c, x] = arguments; return c.getContext('2d').getImageData(c.width * x, 14, 1, 1).data[3]"
        )
        return self.browser.execute_script(script, self.all("canvas")[lane], fraction) > 0


@pytest.fixture
def _no_process_is_left():
    """The browser outlives each test, and starts processes as it likes."""


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    # Chromium's sandbox does not start as root. The page is a local file, so no name need resolve.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1200,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    def open_page(report):
        write_reports(report, [tmp_path / "report.html"])
        browser.get((tmp_path / "report.html").as_uri())
        return Page(browser)

    yield open_page
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_it_opens_on_the_first_failure(open_page):
    page = open_page(shop())
    assert page.texts("h1") == ["5 tests: 2 passed (1 flaky), 2 failed (1 crashed), 1 skipped"]
    assert page.names() == [".", "cart", "open", "add", "discount", "resize", "pay", "refund", "charge"]
    assert page.texts("#details pre")[1:] == ["applying SPRING\n", "paramixel run cart/discount"]
    page.all(".row .fold")[1].click()
    assert page.names()[:3] == [".", "cart", "resize"]


def test_search_and_filters(open_page):
    page = open_page(shop())
    assert page.texts("#filters button") == ["2 passed", "1 flaky", "2 failed", "1 crashed", "1 skipped"]
    page.click("button[value=failed]")
    assert page.names() == [".", "cart", "discount", "resize"]
    page.all("#search")[0].send_keys("segv")
    assert (page.names(), page.texts("#matches")) == ([".", "resize"], ["1 test found"])
    page.all(".row")[1].click()
    assert page.texts(".cause") == ['worker 1 was killed by SIGSEGV\nFile "image.py", line 3\n']
    page.click("button[value=failed]")
    page.all("#search")[0].send_keys("\b" * 4, "PAY/")
    page.click("button[value=skipped]")
    assert page.names() == [".", "pay", "refund"]


def test_the_timeline_shows_idle_time_and_restarts(open_page):
    page = open_page(shop())
    assert page.texts(".workers") == ["worker 0", "workers 1, 2"]
    assert page.texts(".use") == ["66% idle", "70% idle, 1 restart"]
    assert [page.is_painted(1, time) for time in (0.2, 0.45, 0.65, 0.9)] == [True, False, True, False]
    page.point(1, 0.2).click().perform()
    assert page.texts("h2") == ["CRASH resize"]
    page.point(1, 0.58).click_and_hold().move_by_offset(100, 0).release().perform()
    assert page.is_painted(1, 0.45)
    page.click("#unzoom")
    assert not page.is_painted(1, 0.45)


def test_hostile_text_stays_text(open_page):
    fields = dict.fromkeys(("message", "traceback", "stdout", "stderr"), HOSTILE)
    report = report_of(leaf(HOSTILE, FAILED, **fields))
    report.errors = [HOSTILE]
    page = open_page(report)
    assert page.browser.execute_script("return window.hacked") is None
    for text in (page.names()[1], *page.texts(".stdout, #notices")):
        assert "]]></script><script>window.hacked=1</script><!--" in text


def test_100_000_tests_put_only_a_screenful_in_the_document(open_page):
    tests = [leaf(f"test_{number}", started=number / 1e5, duration=1e-5) for number in range(99_999)]
    page = open_page(report_of(node("big", *tests, leaf("last", FAILED, **SEGFAULT))))
    assert page.names()[-1] == "last"
    assert len(page.all("*")) < 500
    page.all("#search")[0].send_keys("_77777")
    assert page.names() == [".", "big", "test_77777"]
