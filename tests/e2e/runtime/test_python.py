"""CPython: its functions in the stacks, and the GIL."""

import os
import re
import shutil
import signal
from http.client import HTTPConnection

import pytest
from harness import MS, ROOT, TIMEOUT, time_under
from synthetic import WAKE_TIMER
from toolchains import DEBIAN_PYTHON, PYTHONS, python

SCRIPT = ROOT / "tests/workloads/python/waits.py"

# The first use of a version installs it.
pytestmark = pytest.mark.timeout(600)
every_version = pytest.mark.parametrize("version", PYTHONS)


@pytest.fixture
def run(spawn, record):
    """Records one way of waiting, and returns the capture and the program's own figures."""

    def start(version, way, *options):
        process = spawn(python(version), SCRIPT, way).ready()
        recording = record("-p", process.pid, *options)
        process.go()
        figures = process.figures()
        return recording.stop(), figures

    return start


@every_version
def test_a_lock_wait_is_reported_under_python_functions(run, version):
    capture, figures = run(version, "lock")
    assert capture.sql("SELECT 1 FROM processes WHERE runtime = ?", f"python{version}")
    finding = next(found for found in capture.json()["findings"] if found["kind"] == "lock")
    assert finding["function"] == "Stock.reserve"
    assert "Stock.reprice" in finding["chain"][0]["stack"]
    waited_ns = time_under(capture.folded(), "<module>", "main", "lock", "Stock.reserve")
    assert waited_ns == pytest.approx(figures["waited_ns"], rel=0.1)

    source = SCRIPT.read_text().splitlines()
    for name in ("reserve", "reprice"):
        rows = capture.sql("SELECT file, line FROM lines WHERE function = ?", f"Stock.{name}")
        assert {row["file"] for row in rows} == {str(SCRIPT)}
        assert any(source[row["line"] - 1].endswith(f"# line of {name}") for row in rows)

    # These never wake, so they are read from outside.
    asleep_ns = time_under(capture.folded(), "Thread.run", "sleep_for_good")
    assert asleep_ns == pytest.approx(20 * capture.json()["window_ns"], rel=0.03)


@every_version
def test_a_running_server_shows_its_handler_in_nearly_all_of_its_time(spawn, record, version):
    script = SCRIPT.with_name("http_server.py")
    server = spawn(python(version), script)
    port = server.figures()["port"]
    recording = record("-p", server.pid)
    for _ in range(5):
        connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        connection.request("GET", "/")
        assert connection.getresponse().status == 204
        connection.close()
    capture = recording.stop()

    assert time_under(capture.folded("--kind", "offcpu"), "Handler.do_GET") >= 0.99 * 5 * 20 * MS
    work = capture.folded("--kind", "cpu")
    assert time_under(work, "Handler.do_GET") >= 0.95 * sum(work.values())
    rows = capture.sql("SELECT line FROM lines WHERE function = 'Handler.do_GET'")
    lines = "".join(script.read_text().splitlines()[row["line"] - 1] for row in rows)
    assert "line of the wait" in lines and "line of the work" in lines


@every_version
def test_a_constructor_stands_right_under_its_caller(run, version):
    capture, _ = run(version, "construct")

    assert sum(ns for stack, ns in capture.folded().items()
               if "construct;Order.__init__" in ";".join(stack)) >= 45 * MS


@pytest.mark.parametrize(
    "version, options",
    [(version, ()) for version in PYTHONS] + [(DEBIAN_PYTHON, ("--resume-hook", "sys_exit"))],
)
def test_frames_are_those_of_the_time_of_the_wait(run, version, options):
    capture, figures = run(version, "alternate", *options)
    stacks = capture.folded()
    for function, figure in (("first_nap", "first_ns"), ("zweite_größe_睡眠", "second_ns")):
        seen_ns = time_under(stacks, "alternate", function)
        assert seen_ns == pytest.approx(figures[figure], rel=0.1, abs=40 * MS)


@pytest.mark.parametrize("version", [version for version in PYTHONS if not version.endswith("t")])
def test_waiting_for_the_gil_is_a_finding_with_its_holder(run, version):
    capture, figures = run(version, "gil")
    findings = [found for found in capture.json()["findings"] if found["resource"] == "GIL"]
    assert (findings[0]["kind"], findings[0]["function"]) == ("lock", "answer")
    holder = findings[0]["chain"][0]
    assert holder["tid"] == figures["cruncher"]
    assert "crunch" in holder["stack"]
    assert time_under(capture.folded("--kind", "cpu"), "Thread.run", "crunch") > 0


@every_version
def test_python_and_c_frames_alternate_as_they_were_called(run, version):
    capture, _ = run(version, "callback")
    stack = max(
        (item for item in capture.folded().items() if "compare_slowly" in item[0]),
        key=lambda item: item[1],
    )[0]
    assert re.search(r";callback;sort_in_c;.*ffi_call.*;qsort.*;compare_slowly;", ";".join(stack))
    assert "_PyEval_EvalFrameDefault" not in stack


def test_a_deep_stack_is_whole_up_to_the_limit_and_marked_beyond(run):
    capture, _ = run(DEBIAN_PYTHON, "deep")
    long_waits = [stack for stack, ns in capture.folded().items() if ns > 40 * MS]
    shapes = {(stack.count("descend"), "deep" in stack, stack[1]) for stack in long_waits}
    assert (256, False, "[truncated]") in shapes
    assert any(shape[:2] == (101, True) for shape in shapes)


def test_a_forked_child_that_lives_a_moment_has_python_frames(run):
    capture, _ = run(DEBIAN_PYTHON, "fork")
    assert time_under(capture.folded(), "fork", "zweite_größe_睡眠") >= 5 * MS


@every_version
def test_code_that_is_freed_at_once_keeps_its_own_names(run, version):
    capture, _ = run(version, "churn")
    named = set()
    for stack in capture.folded():
        numbers = set(re.findall(r"(?:caller|fleeting)_(\d+)", ";".join(stack)))
        assert len(numbers) <= 1, stack
        named |= numbers
    # Of the 300 naps, one that begins late is shorter than the threshold, and may be left out.
    naps = capture.sql("SELECT 1 FROM events WHERE wake_source = ?", WAKE_TIMER)
    assert len(named) >= len(naps) >= 250


@every_version
@pytest.mark.parametrize("way", ["exit_at_once", "wait_to_be_killed"])
def test_the_last_wait_of_a_process_has_its_names(spawn, record, version, way):
    process = spawn(python(version), SCRIPT, way).ready()
    recording = record("-p", process.pid)
    # So the process is surely gone before the recorder sees the wait.
    os.kill(recording.pid, signal.SIGSTOP)
    process.go()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    os.kill(recording.pid, signal.SIGCONT)
    capture = recording.wait()
    assert time_under(capture.folded(), "main", way) >= 45 * MS
    if way == "exit_at_once":
        lines = capture.sql("SELECT line FROM lines WHERE function = 'last_nap'")
        source = SCRIPT.read_text().splitlines()
        assert any(source[row["line"] - 1].endswith("# line of last_nap") for row in lines)


@every_version
def test_a_thread_in_a_sub_interpreter_has_the_frames_of_both(run, version):
    capture, _ = run(version, "sub_interpreter")
    assert time_under(capture.folded(), "enter_sub_interpreter", "inner_nap") >= 190 * MS


def test_frames_that_lead_nowhere_are_counted_as_lost(run):
    capture, _ = run(DEBIAN_PYTHON, "garbage")
    assert time_under(capture.folded(), "[truncated]", "garbage") > 35 * MS
    assert capture.json()["lost"]["events"] >= 2


def test_a_command_has_python_frames(record):
    code = "import time\ndef nap(): time.sleep(0.2)\nfor _ in range(4): nap()"
    capture = record("--", python(DEBIAN_PYTHON), "-c", code).wait()
    assert time_under(capture.folded(), "<module>", "nap") > 350 * MS
    assert capture.sql("SELECT 1 FROM processes WHERE runtime = ?", f"python{DEBIAN_PYTHON}")


def test_an_unknown_version_gets_a_note_and_native_stacks(spawn, record, tmp_path):
    original = python(DEBIAN_PYTHON)
    changed = shutil.copy(original, tmp_path / "python3.99")
    asked = spawn(original, "-c", "import sys; print('version', sys.hexversion)").figures()
    version = asked["version"].to_bytes(8, "little")
    changed.write_bytes(changed.read_bytes().replace(version, version[:2] + b"c" + version[3:]))
    process = spawn(changed, SCRIPT, "lock", env={"PYTHONHOME": "/usr"}).ready()
    capture = record("-p", process.pid, "-d", 0.2).wait()
    assert "Python functions of python3.99 are not shown" in capture.report()
    assert time_under(capture.folded(), "_PyEval_EvalFrameDefault") > 0
    assert time_under(capture.folded(), "sleep_for_good") == 0
