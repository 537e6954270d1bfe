"""No command wastes a recording, replaces a capture with less, or misreads a damaged one."""

import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
import time
from pathlib import Path

import pytest
from harness import ROOT, SECOND, TIMEOUT, WALLPROF, Capture, Recording, wallprof, workload
from recorder_checks import IN_PID_NAMESPACE, error_line, ledgers, ledgers_by_name
from synthetic import Synthetic

pytestmark = pytest.mark.patient

FORMAT_1 = ROOT / "tests/fixtures/format-1.wallprof"


@pytest.fixture
def family(spawn):
    return spawn(workload("family")).ready()


@pytest.fixture
def good(tmp_path):
    """A capture of ten minutes."""
    made = Synthetic(tmp_path / "good.wallprof", window_ns=600 * SECOND)
    made.wait(made.thread("worker"), SECOND, "main;read", call="read")
    return made.finish().path


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "naps.wallprof"
    naps = "for i in $(seq 40); do sleep 0.002; done"
    wallprof("record", "-o", path, "--no-lines", "--", "sh", "-c", naps)
    return path


def kept_capture(messages):
    return Capture(re.search(r"is kept in (\S+)", messages)[1])


@pytest.mark.parametrize("command", ["run", "record", "locks"])
@pytest.mark.parametrize("name", ["no/x.html", "no/x.wallprof", "folder.html", "x.png", "x.PDF"])
def test_a_bad_output_is_refused_before_the_command_runs(command, name, tmp_path):
    (tmp_path / "folder.html").mkdir()
    result = wallprof(command, "-o", tmp_path / name, "--", "touch", tmp_path / "ran", status=None)
    error_line(result, name, "hint")
    assert result.returncode and os.listdir(tmp_path) == ["folder.html"]


@pytest.mark.parametrize(
    "words",
    [
        "record -o x.html -- true",
        "locks -o x.json -- true",
        "run -o x.log -- true",
        "report good.wallprof -o x.png",
        "report good.wallprof -o x.json.gz",
        "report good.wallprof -o x.wallprof",
        "report good.wallprof --format svg -o x.pdf",
        "diff good.wallprof good.wallprof -o x.folded",
        "flame - -o x.png",
        "flame - -o x.html",
    ],
)
def test_a_name_that_promises_something_else_is_refused(words, good):
    result = wallprof(*words.split(), cwd=good.parent, input="a 1\n", status=2)
    error_line(result, "-o x.", "hint")
    assert os.listdir(good.parent) == [good.name]


def test_a_diff_knows_the_endings_of_the_report(good):
    wallprof("diff", good, good, "-o", good.parent / "x.htm")
    assert "<html" in (good.parent / "x.htm").read_text()


@pytest.mark.parametrize("name", ["other", "other.svg"])
@pytest.mark.parametrize("command", ["report", "diff", "flame"])
def test_no_report_replaces_a_capture_of_any_name(command, name, good):
    other = Path(shutil.copy(good, good.parent / name))
    inputs = {"report": [good], "diff": [good, good], "flame": ["-"]}[command]
    error_line(wallprof(command, *inputs, "-o", other, input="a 1\n", status=2), other)
    assert other.read_bytes() == good.read_bytes()


def test_a_report_that_fails_late_leaves_the_capture(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    result = wallprof("-o", out / "x.html", "--", "rmdir", out, env=env, status=1)
    assert "rmdir" in ledgers_by_name(kept_capture(result.stderr))


@pytest.mark.parametrize("command", ["run", "locks"])
def test_a_full_standard_output_leaves_the_capture(command, tmp_path):
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    to_full = ("sh", "-c", 'exec "$@" > /dev/full', "sh")
    result = wallprof(command, "--", "sleep", 0.01, prefix=to_full, env=env, status=1)
    assert "sleep" in ledgers_by_name(kept_capture(result.stderr))


@pytest.mark.parametrize("command", ["run", "locks"])
def test_a_sampled_report_that_fails_leaves_the_whole_capture(command, tmp_path):
    env = {**os.environ, "TMPDIR": str(tmp_path), "WALLPROF_TEST_TINY_MEMORY": "1"}
    naps = ("/usr/bin/python3", "-c", "import time\nfor _ in range(300): time.sleep(0.002)")
    args = (command, "--memory", "8K", "--no-lines", "--", *naps)
    assert "was read in full" in " ".join(wallprof(*args, env=env).stdout.split())
    assert os.listdir(tmp_path) == []

    to_full = ("sh", "-c", 'exec "$@" > /dev/full', "sh")
    kept = kept_capture(wallprof(*args, prefix=to_full, env=env, status=1).stderr)
    # The sample has about 50 events. A stall can cut a nap short.
    assert kept.sql("SELECT count(*) FROM events")[0][0] > 200
    assert not any("was read in full" in note for note in kept.json()["notes"])


@pytest.mark.parametrize("duration", [(), ("-d", 600)], ids=["open", "timed"])
def test_a_recording_that_is_called_off_spares_the_earlier_capture(duration, good, family):
    before = good.read_bytes()
    recording = Recording(good, "-p", family.pid, *duration)
    recording.stop()
    assert good.read_bytes() == before
    assert "good-1.wallprof" in recording.messages
    assert ledgers(Capture(good.with_name("good-1.wallprof")))


def test_a_recording_that_is_called_off_late_replaces_no_longer_one(family, tmp_path):
    earlier = Synthetic(tmp_path / "c", window_ns=3 * SECOND).finish().path
    before = earlier.read_bytes()
    recording = Recording(earlier, "-p", family.pid, "-d", 600)
    time.sleep(1.6)
    is_shorter = recording.stop().json()["window_ns"] < 3 * SECOND
    assert not is_shorter or (tmp_path / "c-1").read_bytes() == before


def test_a_much_shorter_recording_moves_the_earlier_capture_aside(good):
    before = good.read_bytes()
    good.with_name("good-1.wallprof").write_text("taken")
    assert "kept as " in wallprof("record", "-o", good, "--", "true").stderr
    assert good.with_name("good-1.wallprof").read_text() == "taken"
    assert good.with_name("good-2.wallprof").read_bytes() == before
    assert "true" in ledgers_by_name(Capture(good))


def test_a_recording_as_long_simply_replaces_the_earlier_one(family, tmp_path):
    for _ in range(2):
        wallprof("record", "-o", tmp_path / "c", "-p", family.pid, "-d", 0.2)
    assert os.listdir(tmp_path) == ["c"]


@pytest.fixture
def restless(spawn):
    return spawn("/usr/bin/python3", "-c", "import time\nwhile True: time.sleep(0.0002)")


def assert_ended_whole(messages, capture, reason):
    assert reason in messages and reason in " ".join(capture.report().split())
    assert capture.json()["complete"]


def test_a_recording_ends_whole_at_the_size_limit(restless, tmp_path):
    args = ("-p", restless.pid, "--threshold", "100us", "--max-size", "200K")
    result = wallprof("record", "-o", tmp_path / "c", *args)
    assert_ended_whole(result.stderr, Capture(tmp_path / "c"), "size limit of 200 KiB")
    assert 200 << 10 <= (tmp_path / "c").stat().st_size < 1 << 20
    assert "(4G)" in wallprof("record", "--help").stdout


def test_a_recording_ends_whole_before_its_disk_is_full(restless, spawn, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f"mount -t tmpfs -o size=1400k none {disk}; echo ready; read end"
    holder = spawn("unshare", "--mount", "sh", "-ec", script).ready()
    inside = ("nsenter", "--target", holder.pid, "--mount")
    args = ("-o", disk / "c", "-p", restless.pid, "--threshold", "100us", "--no-lines")
    result = wallprof("record", *args, prefix=inside)
    copy = shutil.copy(f"/proc/{holder.pid}/root{disk}/c", tmp_path)
    assert_ended_whole(result.stderr, Capture(copy), "disk was almost full")


def test_a_capture_whose_folder_is_removed_is_kept_elsewhere(family, tmp_path):
    path = tmp_path / "out/c"
    path.parent.mkdir()
    recording = Recording(path, "-p", family.pid, env={**os.environ, "TMPDIR": str(tmp_path)})
    await_commit(path)
    shutil.rmtree(path.parent)
    messages = recording.popen.communicate(timeout=TIMEOUT)[1]
    assert recording.popen.returncode == 1
    assert ledgers(kept_capture(messages))


def await_commit(path):
    script = 'until [ -s "$1" ] && "$0" report "$1"; do sleep 0.1; done'
    command = ["sh", "-c", script, WALLPROF, path]
    subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=True)


def misread_flips(path, scratch, count):
    """The seeded flips of one bit after which the report differs, with no word of it."""
    data, chance, misread = path.read_bytes(), random.Random(1), []
    scratch.write_bytes(data)
    args = ("report", scratch, "--format", "json", "--idle")
    expected = wallprof(*args, text=False).stdout
    used = [at for at, byte in enumerate(data) if byte]
    for at in chance.sample(used, count) + chance.sample(range(len(data)), count // 5):
        flipped = bytearray(data)
        flipped[at] ^= 1 << chance.randrange(8)
        scratch.write_bytes(flipped)
        result = wallprof(*args, text=False, status=None)
        if result.returncode:
            assert result.returncode == 1, result.stderr
            assert re.search(b"damaged|cut short|not a wallprof|newer wallprof", result.stderr)
        elif result.stdout != expected:
            misread.append(at)
    return misread


def test_no_flipped_bit_changes_a_figure(recorded, tmp_path):
    assert misread_flips(recorded, tmp_path / "c", 200) == []


def test_the_capture_of_a_killed_recorder_is_checked_too(family, tmp_path):
    path = tmp_path / "c"
    recording = Recording(path, "-p", family.pid)
    await_commit(path)
    recording.popen.send_signal(signal.SIGKILL)
    recording.kill()
    assert not Capture(path).json()["complete"]
    path.write_bytes(path.read_bytes().replace(b"sibling", b"sibming"))
    error_line(wallprof("report", path, status=1), "damaged")


def test_the_checksum_outlasts_an_index_and_a_vacuum(recorded, tmp_path):
    path = Path(shutil.copy(recorded, tmp_path))
    with closing(sqlite3.connect(path)) as db:
        db.executescript("CREATE INDEX mine ON events (thread); ANALYZE; VACUUM")
    assert Capture(path).json() == Capture(recorded).json()
    path.write_bytes(path.read_bytes().replace(b"sleep", b"sleeq"))
    error_line(wallprof("report", path, status=1), "damaged", "checksum")


def test_a_capture_without_a_checksum_is_refused_if_a_page_lost_rows(tmp_path):
    (page,) = Capture(FORMAT_1).sql("SELECT rootpage FROM sqlite_schema WHERE name = 'thresholds'")
    data = bytearray(FORMAT_1.read_bytes())
    page_size, cell_count_at = int.from_bytes(data[16:18], "big"), 4
    data[(page[0] - 1) * page_size + cell_count_at + 1] -= 1
    (tmp_path / "c").write_bytes(data)
    error_line(wallprof("report", tmp_path / "c", status=1), "damaged")


@pytest.mark.parametrize("command", ["run", "locks"])
def test_options_may_be_typed_as_people_do(command, family, spawn):
    other = spawn(workload("family")).ready()
    pids = f" {family.pid}\n{other.pid}\n"
    result = wallprof(command, "-p", pids, "-d", "0m0.1s", "--format", "JSON")
    assert result.stdout.startswith("{")
    assert f"{family.pid}" in result.stderr


def test_ids_may_be_words_of_their_own(spawn, tmp_path):
    pids = [spawn(workload("family")).ready().pid for _ in range(2)]
    wallprof("record", "-p", *pids, "-d", 0.1, "-o", tmp_path / "c")
    assert {thread["pid"] for thread in ledgers(Capture(tmp_path / "c"))} >= set(pids)


def test_a_private_report_stays_private_when_it_is_written_again(good):
    out = good.with_name("x.html")
    out.touch(0o600)
    wallprof("report", good, "-o", out, umask=0o022)
    assert out.stat().st_size and out.stat().st_mode & 0o777 == 0o600


def test_a_database_may_be_named_in_any_case():
    result = wallprof("dbslower", "PostgreSQL", prefix=IN_PID_NAMESPACE, status=1)
    error_line(result, "no running PostgreSQL server")
