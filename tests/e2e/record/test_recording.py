"""How a recording ends, what it does with a command, and the file and messages that it leaves."""

import os
import pty
import re
import signal
import stat
import subprocess
from contextlib import suppress

import procfs
import pytest
from harness import MS, SECOND, WALLPROF, Capture, time_under, wallprof, workload
from pytest import approx
from recorder_checks import committed, info, ledgers, ledgers_by_name, run_through

ANOTHER_USER = {"SUDO_UID": "1234", "SUDO_GID": "5678"}


@pytest.fixture
def napper(spawn):
    """A process whose thread sleeps in `nap`, 10 ms at a time."""
    process = spawn(workload("timed_naps"), 1, 100_000, 10).ready()
    process.go()
    procfs.wait_until(lambda: len(procfs.tids(process.pid)) == 2, "it has its thread")
    return process


def assert_whole(capture):
    assert info(capture)["complete"]
    main = ledgers_by_name(capture)["timed_naps"]
    assert main["wall_ns"] == info(capture)["window_ns"] > 0
    assert time_under(capture.folded(), "timed_naps", "main") == approx(main["wall_ns"], rel=0.05)


def test_duration_ends_the_recording(napper, record):
    capture = record("-p", napper.pid, "-d", 0.5).wait()
    assert_whole(capture)
    assert 500 * MS <= info(capture)["window_ns"] < 1500 * MS
    assert napper.popen.poll() is None


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_signal_ends_the_recording_and_gives_the_report(ending, napper, spawn, tmp_path):
    path = tmp_path / "kept.wallprof"
    recorder = spawn(WALLPROF, "-p", napper.pid, "-o", path, stderr=subprocess.PIPE).popen
    while not recorder.stderr.readline().startswith("wallprof: recording "):
        assert recorder.poll() is None
    before = procfs.schedstat(napper.pid)
    procfs.wait_until(lambda: procfs.schedstat(napper.pid) != before, "it has napped")
    recorder.send_signal(ending)
    report, _ = recorder.communicate()

    assert recorder.returncode == 0
    assert_whole(Capture(path))
    assert f"pid {napper.pid}" in report and "blocked" in report


def test_end_of_the_target_ends_the_recording(spawn, record):
    target = spawn(workload("timed_naps"), 1, 1, 200).ready()
    recording = record("-p", target.pid, "-d", 100)
    target.go()
    slept = target.figures()["slept_ns"]
    capture = recording.wait()

    assert info(capture)["complete"] and info(capture)["window_ns"] < 50 * SECOND
    assert 150 * MS <= time_under(capture.folded("--kind", "offcpu"), "nap") <= slept


def test_report_alone_leaves_no_file(napper, tmp_path):
    result = wallprof("-p", napper.pid, "-d", 0.2, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert f"pid {napper.pid}" in result.stdout
    assert not list(tmp_path.iterdir())


def test_command_keeps_its_input_output_and_status():
    script = "read word; echo out $word; echo err >&2; exit 7"
    result = wallprof("--", "sh", "-c", script, input="in\n", status=7)
    assert result.stdout.startswith("out in\n") and "running" in result.stdout
    assert "err" in result.stderr.splitlines()


def test_command_killed_by_a_signal_gives_the_status_that_a_shell_would(tmp_path):
    result = wallprof("record", "-o", tmp_path / "c", "--", "sh", "-c", "kill -9 $$", status=None)
    assert result.returncode in (128 + signal.SIGKILL, -signal.SIGKILL)
    assert ledgers(Capture(tmp_path / "c"))


def test_command_inherits_no_descriptor_or_signal_setting_of_ours(tmp_path):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        alone = subprocess.run(command, capture_output=True, text=True, check=True)
        assert wallprof("record", "-o", tmp_path / "c", "--", *command).stdout == alone.stdout


def test_command_outlives_the_duration_unharmed(record):
    recording = record("-d", 0.2, "--", "sh", "-c", "read word; echo $word; exit 3")
    procfs.wait_until(lambda: committed(recording.path, "complete"), "the capture is whole")
    assert recording.popen.poll() is None
    assert recording.popen.communicate("still here\n")[0] == "still here\n"
    assert recording.popen.returncode == 3


def test_capture_is_private_to_the_user_of_sudo(napper, record):
    capture = record("-p", napper.pid, "-d", 0.1, env=ANOTHER_USER, umask=0).wait()
    status = capture.path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o600, 1234, 5678)
    assert list(capture.path.parent.iterdir()) == [capture.path]


def test_killed_recorder_leaves_a_readable_capture(napper, record):
    recording = record("-p", napper.pid)
    procfs.wait_until(lambda: (committed(recording.path, "window_ns") or 0) > 500 * MS, "a commit")
    recording.kill()

    capture = Capture(recording.path)
    thread = ledgers_by_name(capture)["napper"]
    assert not info(capture)["complete"]
    assert thread["blocked_ns"] > 0
    assert time_under(capture.folded(), "nap") > 0.5 * thread["wall_ns"] > 200 * MS
    assert napper.popen.poll() is None


def test_sys_exit_hook_gives_the_same_waits_and_stacks(spawn, record):
    target = spawn(workload("timed_naps"), 2, 20, 10).ready()
    truth, capture = run_through(target, record("-p", target.pid, "--resume-hook", "sys_exit"))

    assert "sys_exit" in info(capture)["resume_hook"]
    blocked = sum(thread["blocked_ns"] for thread in ledgers(capture) if thread["comm"] == "napper")
    assert 0.9 * 2 * 20 * 10 * MS <= blocked
    stacks = capture.folded("--kind", "offcpu")
    assert 0.9 * blocked <= time_under(stacks, "napper", "napper", "nap") <= truth["slept_ns"]


def on_terminal(*args, **variables):
    """All that wallprof writes to a terminal."""
    screen, terminal = pty.openpty()
    command = [str(word) for word in (WALLPROF, *args)]
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=variables) as process:
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n")


COLOUR = re.compile(r"\x1b\[[\d;]*m")


def test_terminal_gets_a_progress_line_and_colour(napper):
    shown = on_terminal("-p", napper.pid, "-d", 1.2, TERM="xterm")
    assert len({update for update in re.findall(r"\r([^\r\n]*)", shown) if " s" in update}) >= 2
    assert COLOUR.search(shown)


def test_no_color_is_respected(napper):
    shown = on_terminal("-p", napper.pid, "-d", 0.3, TERM="xterm", NO_COLOR="1")
    assert "blocked" in shown and not COLOUR.search(shown)


def test_pipe_gets_neither_progress_line_nor_colour(napper):
    result = wallprof("-p", napper.pid, "-d", 0.6, text=False, env={"TERM": "xterm"})
    assert not re.search(b"[\r\x1b]", result.stdout + result.stderr)
