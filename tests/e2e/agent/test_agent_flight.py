"""The flight recorder, and `wallprof report DIR`."""

import ctypes
import os
import select
import shutil
import struct
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from faults import gist
from harness import SECOND, WALLPROF, Capture, wallprof, workload
from procfs import stolen_ns, wait_until
from recorder_checks import about_wait
from synthetic import START_UNIX_NS, Synthetic

LOCK = ("lock", "stock_lock", "check_stock")

pytestmark = pytest.mark.patient


def captures(folder):
    return sorted(folder.glob("*.wallprof"))


def test_stopping_flushes_and_the_windows_read_as_one_recording(spawn, agent, tmp_path):
    process = spawn(workload("agent_load"), "known", 0).ready()
    running = agent("-p", process.pid, "--dir", tmp_path, "--interval", 0.7, "--listen", "none")
    stolen_before_ns = stolen_ns()
    process.go()
    own = process.figures()
    stolen = stolen_ns() - stolen_before_ns
    wait_until(lambda: len(captures(tmp_path)) >= 2, "two windows are written")
    running.stop()
    report = Capture(tmp_path).json()
    [lock] = [finding for finding in report["findings"] if finding["resource"] == "till_lock"]

    assert len(captures(tmp_path)) >= 3 and len(report["threads"]) == 2
    for thread in report["threads"]:
        assert thread["wall_ns"] == pytest.approx(report["window_ns"], rel=0.001)
    assert (lock["count"], lock["ns"]) == (1, about_wait(own["lock_ns"], stolen))
    assert "hold_till" in lock["chain"][0]["stack"]


def test_captures_outlive_a_kill_and_the_next_agent_goes_on(agent, contended, tmp_path):
    first = agent("-p", contended.pid, "--dir", tmp_path)
    first.metrics_when(lambda _: len(captures(tmp_path)) >= 2)
    rival = wallprof("agent", "-p", contended.pid, "--dir", tmp_path, "--listen", "none", status=1)
    assert "another agent" in rival.stderr
    first.popen.kill()
    first.popen.wait()
    earlier = captures(tmp_path)
    assert all(Capture(path).json()["window_ns"] for path in earlier)

    (tmp_path / ".draft").write_text("what a kill may leave")
    second = agent("-p", contended.pid, "--dir", tmp_path)
    second.stop()
    assert set(tmp_path.iterdir()) - {tmp_path / "token"} == set(captures(tmp_path)) > set(earlier)
    assert gist(Capture(tmp_path).json()["findings"][0]) == LOCK


def on_small_disk(agent, contended, folder, filler_bytes):
    """An agent whose folder is a disk of 2 MiB, with a small old capture; and the way to it."""
    [old] = leave_captures(folder, [time.time() - 5])
    script = f"""mount -t tmpfs -o size=2m none "{folder}" && echo earlier > "{old}" &&
        head -c {filler_bytes} /dev/zero > "{folder}/filler" && exec "$@" """
    prefix = ("unshare", "--mount", "sh", "-c", script, "sh")
    running = agent("-p", contended.pid, "--dir", folder, prefix=prefix)
    return running, Path(f"/proc/{running.pid}/root{folder}")


def test_a_full_disk_costs_the_oldest_captures(agent, contended, tmp_path):
    running, disk = on_small_disk(agent, contended, tmp_path, 1700 << 10)
    seen = set()

    def has_turned_over(metrics):
        seen.update(path.name for path in captures(disk))
        return len(seen) >= 10 or metrics.total("wallprof_flight_failures_total")

    metrics = running.metrics_when(has_turned_over)
    assert metrics.total("wallprof_flight_failures_total") == 0
    assert metrics.total("wallprof_flight_evictions_total") >= 3
    assert running.messages().count("the oldest captures go early") == 1
    held = os.open(disk, os.O_RDONLY)
    running.stop()
    kept = sorted(name for name in os.listdir(held) if name.endswith(".wallprof"))
    copy = shutil.copy(f"/proc/self/fd/{held}/{kept[-1]}", tmp_path / "newest")
    os.close(held)
    assert len(kept) >= 2 and kept == sorted(seen | set(kept))[-len(kept):]
    assert Capture(copy).json()["window_ns"]


def test_a_disk_without_room_for_the_token_costs_a_capture(agent, contended, tmp_path):
    running, disk = on_small_disk(agent, contended, tmp_path, 2044 << 10)
    assert (disk / "token").exists() and "the oldest captures go early" in running.messages()


def test_no_capture_is_deleted_for_one_that_would_still_not_fit(agent, contended, tmp_path):
    running, disk = on_small_disk(agent, contended, tmp_path, 2024 << 10)
    running.metrics_when(lambda m: m.total("wallprof_flight_failures_total") >= 2)

    assert [path.read_text() for path in captures(disk)] == ["earlier\n"]
    assert running.messages().count("no space left") == 1
    assert running.settled().total("wallprof_lost_windows_total") == 0
    (disk / "filler").unlink()
    running.metrics_when(lambda _: len(captures(disk)) > 1)


def test_a_file_swapped_in_for_a_new_capture_is_given_nothing(agent, contended, tmp_path):
    running = agent("-p", contended.pid, "--dir", tmp_path)
    with open(tmp_path / "planted", "wb") as planted:
        with paused_at_creation(tmp_path, ".draft"):
            os.rename(planted.name, tmp_path / ".draft")
        earlier = len(captures(tmp_path))
        running.metrics_when(lambda _: len(captures(tmp_path)) > earlier)
        running.stop()
        assert os.fstat(planted.fileno()).st_size == 0
    assert "or replaced while it was written" in running.messages()
    assert all(path.stat().st_size for path in captures(tmp_path))


@contextmanager
def paused_at_creation(folder, name):
    """Holds whoever creates that file within open(), by fanotify."""
    class_content, mark_add, open_perm, on_child, allow = 4, 1, 0x10000, 0x8000000, 1
    libc = ctypes.CDLL(None)
    with open(libc.fanotify_init(class_content, os.O_RDONLY), "r+b", buffering=0) as group:
        mask = ctypes.c_uint64(open_perm | on_child)
        assert libc.fanotify_mark(group.fileno(), mark_add, mask, -1, bytes(folder)) == 0
        while True:
            assert select.select([group], [], [], 60)[0]
            [fd] = struct.unpack("16xi4x", group.read(24))
            with open(fd, "rb"):
                if Path(f"/proc/self/fd/{fd}").readlink().name == name and not os.fstat(fd).st_size:
                    yield
                    return
                group.write(struct.pack("iI", fd, allow))


@pytest.mark.parametrize("limit", [("--max-disk", "200K"), ("--keep", "300ms")])
def test_old_captures_make_room_and_other_files_stay(agent, contended, tmp_path, limit):
    (tmp_path / "notes.wallprof.txt").write_text("mine")
    running = agent("-p", contended.pid, "--dir", tmp_path, "--interval", 0.1, *limit)
    seen = set()
    running.metrics_when(lambda _: seen.update(captures(tmp_path)) or len(seen) >= 8)
    running.stop()

    kept = captures(tmp_path)
    assert 1 <= len(kept) <= 5 and kept[0] > min(seen)
    assert sum(path.stat().st_size for path in kept) <= 200 << 10 or limit[0] == "--keep"
    assert (tmp_path / "notes.wallprof.txt").exists()


def leave_captures(folder, starts):
    """Files named as the captures of an earlier agent, from these Unix times."""
    names = (time.strftime("%Y%m%dT%H%M%S.000Z.wallprof", time.gmtime(start)) for start in starts)
    paths = [folder / name for name in names]
    for path in paths:
        path.write_text("earlier")
    return paths


def test_a_capture_larger_than_the_disk_limit_goes_alone(agent, contended, tmp_path):
    *earlier, oversized = leave_captures(tmp_path, [time.time() - age for age in (30, 20, 10)])
    os.truncate(oversized, 5 << 20)
    running = agent("-p", contended.pid, "--dir", tmp_path, "--max-disk", "4M")
    running.stop()

    assert "larger than --max-disk" in running.messages()
    assert captures(tmp_path)[:2] == earlier and not oversized.exists()


def test_the_newest_capture_stays_though_it_is_over_the_limit(spawn, agent, tmp_path):
    crowd = spawn(workload("agent_load"), "daemons", 100).ready()
    running = agent("-p", crowd.pid, "--dir", tmp_path, "--max-disk", "128K", "--interval", 60)
    running.stop()

    [newest] = captures(tmp_path)
    assert newest.stat().st_size > 128 << 10 and "larger than --max-disk" in running.messages()


def test_an_ordinary_user_keeps_captures_and_token_at_home(spawn, contended):
    """In a mount namespace, where /var/lib is empty and /srv is the user's home."""
    rights = ",".join(["-all", "+bpf", "+perfmon", "+sys_admin", "+dac_read_search"])
    script = f"""mount -t tmpfs -o mode=755 none /var/lib && mount -t tmpfs none /srv &&
        echo ready && HOME=/srv exec setpriv --reuid=65534 --inh-caps={rights} \
        --ambient-caps={rights} "$0" agent -p {contended.pid} --interval 0.1 --listen 127.0.0.1:0"""
    running = spawn("unshare", "--mount", "sh", "-c", script, WALLPROF).ready()
    folder = Path(f"/proc/{running.pid}/root/srv/.wallprof")
    wait_until(lambda: captures(folder))
    assert (folder / "token").stat().st_uid == 65534


def test_the_time_of_an_outage_does_not_count_against_keep(agent, contended, tmp_path):
    day_ago = int(time.time()) - 86400
    earlier = leave_captures(tmp_path, range(day_ago, day_ago + 5 * 300, 300))
    agent("-p", contended.pid, "--dir", tmp_path, "--interval", 300, "--keep", "12m").stop()

    assert captures(tmp_path)[:-1] == earlier[-3:]


def test_the_agent_ends_with_a_target_that_was_given_by_id(agent, contended, tmp_path):
    running = agent("-p", contended.pid, "--dir", tmp_path, "--interval", 60)
    contended.kill()
    assert running.popen.wait(60) == 0 and len(captures(tmp_path)) == 1


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Three minutes from 22:13:20 UTC on 2023-11-14. Only the second has a contended lock."""
    folder = tmp_path_factory.mktemp("night")
    for minute in range(3):
        start_ns = START_UNIX_NS + minute * 60 * SECOND
        name = time.strftime("%Y%m%dT%H%M%S.000Z.wallprof", time.gmtime(start_ns // SECOND))
        made = Synthetic(folder / name, window_ns=60 * SECOND)
        made.db.execute("UPDATE infos SET start_unix_ns = ?", (start_ns,))
        worker = made.thread("worker")
        if minute == 1:
            made.lock(worker, 60 * SECOND, "main;check_stock", "stock_lock")
        made.finish()
    (folder / "20231114T221620.000Z.wallprof").write_text("damaged")
    return folder


def report_at(folder, *args, status=0):
    """In a zone five hours ahead of UTC, where the captures start at 03:13:20."""
    environment = {**os.environ, "TZ": "EAST-5"}
    return wallprof("report", folder, "--format", "folded", *args, env=environment, status=status)


@pytest.mark.parametrize(
    "args, lock_seconds",
    [
        ((), 60),
        (("--since", "03:14", "--until", "03:15"), 40),
        (("--since", "03:15:10"), 10),
        (("--until", "2023-11-15 03:14:25"), 5),
        (("--since", "2023-11-14T22:15Z"), 20),
        (("--since", "@1700000090", "--until", "100"), 10),
        (("--since", "03:15:20"), 0),
    ],
)
def test_a_range_is_chosen_by_the_clock(night, args, lock_seconds):
    lines = report_at(night, *args).stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == lock_seconds * 1_000_000


def test_a_damaged_capture_is_named_and_left_out(night):
    said = report_at(night).stderr
    assert any("221620.000Z.wallprof is not" in note for note in Capture(night).json()["notes"])
    assert "221620.000Z.wallprof is not a wallprof capture; it is left out" in said
    assert "from 2023-11-15 03:13:20 EAST to 2023-11-15 03:16:20 EAST" in said


def test_a_time_without_captures_says_which_there_are(night, tmp_path):
    for args in (("--until", "03:00"), ("--since", "5m ago")):
        assert "oldest starts at 2023-11-15 03:13:20" in report_at(night, *args, status=1).stderr
    assert "is not a time" in report_at(night, "--since", "25:00", status=2).stderr
    assert "empty" in report_at(night, "--since", "03:15", "--until", "03:14", status=2).stderr
    assert "holds no captures" in report_at(tmp_path, status=1).stderr
