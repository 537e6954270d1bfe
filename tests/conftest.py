"""What all tests share: cmocka programs as pytest items, fixtures, and the closing count."""

import functools
import os
import re
import subprocess
from contextlib import ExitStack, closing

import pytest
from agents import Agent
from cgroups import Cgroup
from faults import plant
from harness import BUILD, ROOT, TIMEOUT
from servers import Postgres, Redis

UNIT = ROOT / "tests/unit"
UNIT_BUILDS = {"plain": "unit", "sanitized": "unit-asan"}


@pytest.fixture
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    """A Redis that syncs its log at every write."""
    with Redis("--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


@pytest.fixture
def cgroup():
    """cgroup() makes one with the cpu controller; see Cgroup for the options."""
    with ExitStack() as made:
        yield lambda **options: made.enter_context(Cgroup(**options))


@pytest.fixture
def agent():
    """agent("-p", pid): with short intervals, and no flight recorder unless it is given --dir."""
    with ExitStack() as running:

        def start(*arguments, **options):
            keep = () if "--dir" in arguments else ("--keep", 0)
            return running.enter_context(Agent("--interval", 0.25, *keep, *arguments, **options))

        yield start


@pytest.fixture
def contended(spawn):
    """A process in which check_stock waits for stock_lock nearly all the time."""
    return plant(spawn, "lock", "holder_asleep")


@pytest.fixture(scope="module")
def chromium():
    from browser import Chromium  # here, as Selenium is slow to import and few tests need it

    with closing(Chromium()) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    from browser import Firefox

    with closing(Firefox()) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """page.open(path). The test fails on any console error or network request."""
    yield chromium
    assert chromium.complaints() == []


@pytest.fixture(params=["chromium", "firefox"])
def each_page(request):
    """As `page`, but the test runs once in each browser."""
    browser = request.getfixturevalue(request.param)
    yield browser
    assert browser.complaints() == []


@functools.cache
def run_unit_program(program):
    """Returns the program's exit status, its output, and cmocka's verdict for each case."""
    result = subprocess.run(
        [program],
        cwd=ROOT,
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "STDOUT"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="backslashreplace",
        timeout=TIMEOUT,
    )
    verdicts = re.findall(r"\[ +(OK|FAILED|SKIPPED) +\] (\w+)$", result.stdout, re.MULTILINE)
    return result.returncode, result.stdout, {case: verdict for verdict, case in verdicts}


class UnitFile(pytest.File):
    def collect(self):
        cases = re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", self.path.read_text())
        assert cases, f"{self.path} lists no cmocka_unit_test"
        for build, folder in UNIT_BUILDS.items():
            for case in cases:
                item = UnitCase.from_parent(self, name=f"{case}[{build}]")
                item.program = BUILD / folder / self.path.relative_to(UNIT).with_suffix("")
                item.case, item.cases = case, cases
                item.add_marker("clockless")
                yield item


class UnitCase(pytest.Item):
    def runtest(self):
        status, output, verdicts = run_unit_program(self.program)
        verdict = verdicts.get(self.case)
        # A leak is reported once every case has passed: the last one takes the blame.
        unexplained = status != 0 and all(verdicts.get(case) != "FAILED" for case in self.cases)
        if verdict in (None, "FAILED") or (unexplained and self.case == self.cases[-1]):
            pytest.fail(f"{self.program} exited with {status}:\n{output}", pytrace=False)
        if verdict == "SKIPPED":
            pytest.skip("the case skipped itself")

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_collect_file(file_path, parent):
    if file_path.match("test_*.c") and UNIT in file_path.parents:
        return UnitFile.from_parent(parent, path=file_path)
    return None


def forbid_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skipped test is a failure in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    forbid_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    forbid_skip_in_ci((yield).get_result())


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or not reporter.stats:
        return

    def tests(*outcomes):
        return {report.nodeid for name in outcomes for report in reporter.stats.get(name, [])}

    failed = tests("failed", "error")
    passed, skipped = tests("passed", "xpassed") - failed, tests("skipped", "xfailed")
    reporter.write_line(f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped")
