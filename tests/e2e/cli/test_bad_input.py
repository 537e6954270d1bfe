"""Bad input gets one clear line and a non-zero exit, and destroys nothing."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import procfs
import pytest
from harness import TIMEOUT, WALLPROF, Capture, wallprof, workload
from recorder_checks import IN_PID_NAMESPACE, error_line, ledgers

EARLIER = b"an earlier file"
NO_SUCH_PID = 4194303  # the last that any kernel gives out; used in a new PID namespace

pytestmark = pytest.mark.patient


@pytest.fixture
def earlier(tmp_path):
    """A file that must be as it was, and alone in its folder, when the test is over."""
    path = tmp_path / "out" / "earlier"
    path.parent.mkdir()
    path.write_bytes(EARLIER)
    yield path
    assert path.read_bytes() == EARLIER
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture
def family(spawn):
    return spawn(workload("family")).ready()


@pytest.fixture(scope="module")
def good_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "good.wallprof"
    wallprof("record", "-o", path, "--", workload("timed_naps"), 2, 20, 2, input="")
    return path.read_bytes()


@pytest.mark.parametrize(
    "args, status, named",
    [
        (["-p", NO_SUCH_PID], 1, NO_SUCH_PID),
        (["-t", NO_SUCH_PID], 1, NO_SUCH_PID),
        (["--cgroup", "/no/such/cgroup"], 1, "/no/such/cgroup"),
        (["--cgroup", "/usr"], 1, "/usr"),
        (["-p", "abc"], 2, "abc"),
        (["-p", "0"], 2, "-p"),
        (["-p", "1,x"], 2, "-p"),
        (["-a", "-d", "abc"], 2, "abc"),
        (["-a", "-d", "-1"], 2, "-1"),
        (["-a", "--threshold", "5"], 2, "--threshold"),
        (["-a", "--ring-size", "huge"], 2, "--ring-size"),
        (["-a", "--resume-hook", "magic"], 2, "magic"),
        (["-a", "--no-such-option"], 2, "--no-such-option"),
        (["-a", "-d"], 2, "-d"),
        ([], 2, "target"),
    ],
    ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "",
)
def test_bad_argument_is_named(args, status, named, earlier):
    result = wallprof("record", "-o", earlier, *args, status=status, prefix=IN_PID_NAMESPACE)
    error_line(result, named)


def test_tid_given_as_a_pid_gets_both_ways_out(family, earlier):
    tid = procfs.tid_named(family.pid, "sibling")
    result = wallprof("record", "-o", earlier, "-p", tid, "-d", 0.1, status=1)
    error_line(result, f"-t {tid}", f"-p {family.pid}")


def test_command_that_does_not_exist_is_named(earlier):
    result = wallprof("record", "-o", earlier, "--", "/no/such/command", status=None)
    assert result.returncode in (1, 127)
    error_line(result, "/no/such/command")


def test_unwritable_output_is_refused_before_the_command_runs(tmp_path):
    result = wallprof("record", "-o", tmp_path / "no/folder", "--", "echo", "ran", status=1)
    error_line(result, "no/folder")


def test_full_disk_spares_the_earlier_capture(family, spawn, tmp_path):
    script = f"mount -t tmpfs -o size=16k none {tmp_path}; echo ready; read end"
    holder = spawn("unshare", "--mount", "sh", "-ec", script).ready()
    disk = Path(f"/proc/{holder.pid}/root{tmp_path}")
    (disk / "c").write_bytes(EARLIER)

    inside = ("nsenter", "--target", holder.pid, "--mount")
    args = ("record", "-o", tmp_path / "c", "-p", family.pid, "-d", 0.1)
    error_line(wallprof(*args, status=1, prefix=inside), "no space")
    assert (disk / "c").read_bytes() == EARLIER
    assert os.listdir(disk) == ["c"]


def test_closed_pipe_is_an_error_and_the_capture_is_kept(family, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [WALLPROF, "-p", str(family.pid), "-d", "0.1", "-o", tmp_path / "c"]
    with open(writer) as closed:
        result = subprocess.run(
            command, stdout=closed, stderr=subprocess.PIPE, text=True, timeout=TIMEOUT
        )
    error_line(result, "broken pipe")
    assert ledgers(Capture(tmp_path / "c"))


def change(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statement)


DAMAGE = {
    "empty": (lambda path: path.write_bytes(b""), "not a wallprof capture"),
    "text": (lambda path: path.write_text("main;wait 100\n"), "not a wallprof capture"),
    "other database": (lambda path: change(path, "PRAGMA application_id = 0"), "not a wallprof"),
    "cut in half": (lambda path: os.truncate(path, path.stat().st_size // 2), "cut short"),
    "last byte cut": (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
    "newer": (lambda path: change(path, "PRAGMA user_version = 1000"), "newer wallprof"),
    "rows missing": (lambda path: change(path, "DELETE FROM frames"), "damaged"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_file_that_is_no_good_capture_is_refused(damage, good_bytes, earlier, tmp_path):
    path = tmp_path / "bad.wallprof"
    path.write_bytes(good_bytes)
    inflict, reason = DAMAGE[damage]
    inflict(path)
    before = path.read_bytes()

    error_line(wallprof("report", path, "-o", earlier, status=1), path, reason, "hint")
    assert path.read_bytes() == before


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, str], ids=["folder", "fifo", "missing"])
def test_what_is_no_file_is_refused(make, tmp_path):
    make(tmp_path / "odd")
    error_line(wallprof("report", tmp_path / "odd", status=1), tmp_path / "odd", "hint")


def test_report_does_not_overwrite_its_own_capture(good_bytes, tmp_path):
    path = tmp_path / "good.wallprof"
    path.write_bytes(good_bytes)
    error_line(wallprof("report", path, "-o", path, status=None), path)
    assert path.read_bytes() == good_bytes
