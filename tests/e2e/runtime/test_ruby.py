"""Ruby: its methods in the stacks, the GVL and Mutex."""

import os
import re
import signal

import pytest
from app_servers import Puma
from harness import MS, ROOT, time_under
from servers import output_of
from source_lines import BLOCKED, RUNNING, time_on_line
from toolchains import DEBIAN_RUBY, RUBIES, ruby

SCRIPT = ROOT / "tests/workloads/stacks/ruby/waits.rb"
FUTURE_RUBY = """
#include <stdio.h>
#include <unistd.h>
const int ruby_api_version[] = { 9, 0, 0 };
int main(void) { puts("ready"); fflush(stdout); pause(); }
"""

# The first use of a version installs it.
pytestmark = pytest.mark.timeout(600)
every_version = pytest.mark.parametrize("version", RUBIES)


@pytest.fixture
def run(spawn, record):
    """Records one way of waiting, and returns the capture and the program's own figures."""

    def start(version, way):
        process = spawn(ruby(version), SCRIPT, way).ready()
        recording = record("-p", process.pid)
        process.go()
        figures = process.figures()
        return recording.stop(), figures

    return start


def lock_findings(capture):
    return [found for found in capture.json()["findings"] if found["kind"] == "lock"]


def test_a_running_server_shows_its_handler_in_nearly_all_of_its_time(record):
    with Puma(app=SCRIPT.with_name("shop.ru")) as server:
        # With few samples, the server's own share of them would vary too much.
        recording = record("-p", server.pid, "--frequency", 999)
        waited_ns = sum(int(server.get()) for _ in range(8))
        capture = recording.stop()
        blocked_ns = time_on_line(capture, BLOCKED, "call", server.app, "line of the wait")
        running_ns = time_on_line(capture, RUNNING, "call", server.app, "line of the work")

    assert 0.99 * 8 * 20 * MS <= blocked_ns <= 1.05 * waited_ns
    assert running_ns >= 0.95 * sum(capture.folded("--kind", "cpu").values())
    findings = capture.json()["findings"]
    assert [found["function"] for found in findings if found["kind"] == "sleep"] == ["call"]
    # The pool's threads wait for work, and the first thread for the server's.
    waits = [found for found in findings if found["kind"] in ("condition", "child")]
    assert not [found for found in waits if {".wait", ".join"} & set(found["stack"])]
    assert time_under(capture.folded(), "[truncated]", "call") == 0


@every_version
@pytest.mark.parametrize("way", ["mutex", "monitor"])
def test_a_contended_lock_names_the_frame_of_its_holder(run, version, way):
    capture, figures = run(version, way)
    assert capture.sql("SELECT 1 FROM processes WHERE runtime = ?", f"ruby{version}")
    finding = next(found for found in lock_findings(capture) if found["resource"] != "GVL")
    assert finding["function"] == "reserve"
    assert "reprice" in finding["chain"][0]["stack"]
    waited_ns = time_under(capture.folded(), "<main>", way, "reserve")
    assert waited_ns == pytest.approx(figures["waited_ns"], rel=0.1)


@every_version
def test_a_mutex_that_is_never_released_names_its_holder(spawn, record, version):
    process = spawn(ruby(version), SCRIPT, "hang").ready()
    process.go()
    keeper = process.figures()["keeper"]
    capture = record("-p", process.pid, "-d", 0.3).wait()
    (finding,) = lock_findings(capture)
    assert (finding["function"], finding["chain"][0]["tid"]) == ("reserve", keeper)
    assert "keep" in finding["chain"][0]["stack"]


@every_version
def test_waiting_for_the_gvl_is_a_finding_with_its_holder(run, version):
    capture, figures = run(version, "gvl")
    finding = lock_findings(capture)[0]
    assert finding["resource"] == "GVL"
    assert finding["chain"][0]["tid"] == figures["cruncher"]
    assert "crunch" in finding["chain"][0]["stack"]
    waits = capture.folded("--wait-kind", "lock")
    assert time_under(waits, "answer") >= 300 * MS
    # That thread sleeps on the same condition variable, but for an item.
    assert time_under(waits, "await_work") < time_under(capture.folded(), "await_work") / 2


@every_version
@pytest.mark.parametrize(
    "way, calls", [("callback", "callback;(.each;)?block in callback"), ("fiber", "block in fiber")]
)
def test_the_last_wait_of_a_script_has_its_callers_and_its_line(spawn, record, version, way, calls):
    process = spawn(ruby(version), SCRIPT, way).ready()
    recording = record("-p", process.pid)
    # So the process is surely gone before the recorder sees the wait.
    os.kill(recording.pid, signal.SIGSTOP)
    process.go()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    os.kill(recording.pid, signal.SIGCONT)
    capture = recording.wait()
    assert time_on_line(capture, BLOCKED, "nap", SCRIPT, "line of the nap") >= 49 * MS
    stacks = [";".join(stack) for stack in capture.folded() if "nap" in stack]
    assert all(re.search(calls + ";nap", stack) for stack in stacks), stacks


@every_version
def test_a_line_far_into_a_long_method_is_right(run, version):
    capture, _ = run(version, "long")
    assert 902 in [row[0] for row in capture.sql("SELECT line FROM lines WHERE file = 'long.rb'")]


@every_version
def test_code_that_is_freed_at_once_keeps_its_own_file_and_line(run, version):
    capture, _ = run(version, "churn")
    rows = capture.sql("SELECT file, line FROM lines WHERE file LIKE 'fleeting%' AND line")
    assert set(map(tuple, rows)) == {(f"fleeting_{n}.rb", n // 100 + 1) for n in range(200)}


def test_a_deep_stack_is_whole_up_to_the_limit_and_marked_beyond(run):
    stacks = run(DEBIAN_RUBY, "deep")[0].folded()
    shapes = {(s.count("descend"), "deep" in s, "[truncated]" in s) for s in stacks if "nap" in s}
    assert {(101, True, False), (254, False, True)} <= shapes


@every_version
def test_a_command_has_ruby_frames(record, version):
    capture = record("--", ruby(version), "-e", "def nap = sleep(0.1); 4.times { nap }").wait()
    assert time_under(capture.folded(), "<main>", "nap") > 250 * MS


def test_an_unknown_version_gets_a_note_and_native_stacks(spawn, record, tmp_path):
    (tmp_path / "ruby.c").write_text(FUTURE_RUBY)
    output_of(["gcc", "-o", tmp_path / "ruby9", tmp_path / "ruby.c"])
    capture = record("-p", spawn(tmp_path / "ruby9").ready().pid, "-d", 0.2).wait()
    assert "Ruby methods of ruby9 are not shown: its version is not known" in capture.report()
    assert time_under(capture.folded(), "main", "pause") > 0
