"""What holds up `-- COMMAND`, and how long it would take without that."""

import socket
import sqlite3
import time
from contextlib import closing

import pytest
from harness import MS, SECOND, Capture, wallprof
from pytest import approx
from servers import HOST
from web_servers import Gunicorn

BACKEND = """
import time

def app(environ, start_response):
    time.sleep(float(environ["PATH_INFO"][1:]))
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""

MAKEFILE = """
all: fetch a b c d
fetch:
\tno_proxy='*' curl -s -o /dev/null -u admin:hunter2 'http://{address}/$(DELAY)?token=hunter2'
a b c d:
\tsleep 0.25
"""

# The command times itself from within, so that starting the recorder does not count.
TIMED = 'start=$(date +%s%N); {}; echo $(($(date +%s%N) - start)) > "$0"'


@pytest.fixture
def run(tmp_path):
    def record(script, *options):
        """The capture, and the nanoseconds that the script took by its own clock."""
        path, clock = tmp_path / "command.wallprof", tmp_path / "clock"
        command = ["sh", "-c", TIMED.format(script), clock]
        wallprof("record", *options, "-o", path, "--", *command, cwd=tmp_path)
        return Capture(path), int(clock.read_text())

    return record


def path_of(capture, took_ns):
    report = capture.json()
    times = [finding["critical_ns"] for finding in report["findings"]]
    assert times == sorted(times, reverse=True)
    assert sum(times) == report["elapsed_ns"]
    # Around the script, the shell starts and reads its clock.
    assert took_ns <= sum(times) <= report["window_ns"]
    return report["findings"]


def test_a_slow_download_in_a_build_is_one_wait_for_that_address_in_that_step(run, tmp_path):
    with Gunicorn(app=BACKEND) as server:
        address = f"{HOST}:{server.port}"
        (tmp_path / "Makefile").write_text(MAKEFILE.format(address=address))
        _, fixed_ns = run("make -s -j2 DELAY=0")
        capture, took_ns = run("make -s -j2 DELAY=3")
    first, *others = path_of(capture, took_ns)
    step = f"curl -s -o ... -u ... http://{address}/..."
    assert (first["kind"], first["resource"]) == ("network", address)
    assert (first["severity"], first["command_line"]) == ("major", step)
    assert first["critical_ns"] == approx(3 * SECOND, rel=0.05)
    assert first["ns"] == approx(3 * SECOND, rel=0.05)
    assert not [f for f in others if f["severity"] == "major" and f["kind"] != "runqueue"]

    # The four other steps then share both slots, and take over.
    gain_ns = capture.json()["elapsed_ns"] - first["predicted"]["elapsed_ns"]
    assert gain_ns == approx(took_ns - fixed_ns, rel=0.2)
    assert first["predicted"]["next_limit"] == "sleep in sleep 0.25"

    lines = capture.report().splitlines()
    assert lines[0].startswith("The command took 3.")
    assert f"network {address}" in lines[1] and lines[2].endswith(step)
    assert "Without that: about" in lines[3]
    assert b"hunter2" not in capture.path.read_bytes()
    assert address + "/" not in capture.report("--exclude", "^curl$")

    # curl's poll times out each second, and a kernel may skip the hook of such a wake-up.
    with closing(sqlite3.connect(capture.path)) as db, db:
        unseen = "UPDATE events SET wake_source = 0 WHERE wake_source = 2 AND duration_ns > ?"
        assert db.execute(unseen, [900 * MS]).rowcount
    assert path_of(capture, took_ns)[0]["critical_ns"] == first["critical_ns"]


SLOW_STAGE = """
import sys, time
for line in sys.stdin:
    time.sleep(0.0003)
    print(line, end="", flush=True)
"""


@pytest.mark.parametrize("place", range(3))
def test_the_slow_stage_of_a_pipeline_leads_though_its_waits_are_sampled(run, tmp_path, place):
    (tmp_path / "slow.py").write_text(SLOW_STAGE)
    (tmp_path / "lines").write_text(("x" * 200 + "\n") * 2000)
    stages = ["cat", "cat"]
    stages.insert(place, "/usr/bin/python3 -S slow.py")
    capture, took_ns = run(f"< lines {' | '.join(stages)} > /dev/null", "--threshold", "2ms")
    waits = [f for f in path_of(capture, took_ns) if f["kind"] not in ("runqueue", "cpu")]
    assert (waits[0]["kind"], waits[0]["command_line"]) == ("sleep", "python3 -S slow.py")
    assert waits[0]["critical_ns"] > 0.7 * 2000 * 0.3 * MS
    assert sum(f["critical_ns"] for f in waits[1:]) < waits[0]["critical_ns"] / 4


def test_a_step_that_is_killed_as_it_waits_held_nothing_up(run):
    first = path_of(*run("sleep 60 & sleep 0.5; kill $!; wait"))[0]
    assert (first["kind"], first["command_line"]) == ("sleep", "sleep 0.5")
    assert first["critical_ns"] == approx(500 * MS, rel=0.1)


EXITING_WORKER = """
import os, threading, time
def work():
    time.sleep(0.5)
    os._exit(0)
threading.Thread(target=work).start()
threading.Event().wait()
"""


def test_the_path_goes_through_the_thread_that_exits_and_not_those_that_it_kills(run, tmp_path):
    (tmp_path / "worker.py").write_text(EXITING_WORKER)
    waits = [f for f in path_of(*run("/usr/bin/python3 -S worker.py")) if f["kind"] != "runqueue"]
    assert (waits[0]["kind"], waits[0]["function"]) == ("sleep", "work")


TWO_TASKS = """
import asyncio
async def brief():
    await asyncio.sleep(0.3)
async def lengthy():
    await asyncio.sleep(1.2)
async def main():
    await asyncio.gather(brief(), lengthy())
asyncio.run(main())
"""


def test_the_path_through_an_event_loop_names_the_task_that_ends_last(run, tmp_path):
    (tmp_path / "tasks.py").write_text(TWO_TASKS)
    findings = path_of(*run("/usr/bin/python3 tasks.py"))
    first = next(f for f in findings if f["kind"] not in ("runqueue", "cpu"))
    assert (first["kind"], first["function"]) == ("sleep", "lengthy")
    assert first["critical_ns"] > 0.8 * SECOND and "predicted" not in first


def test_a_download_that_is_given_up_is_a_wait_for_its_address(run):
    with socket.create_server((HOST, 0)) as silent:
        address = "%s:%d" % silent.getsockname()
        findings = path_of(*run(f"curl -s --noproxy '*' -m 0.7 http://{address}"))
    waits = [f for f in findings if f["kind"] != "runqueue"]
    assert (waits[0]["kind"], waits[0]["resource"]) == ("network", address)
    assert waits[0]["critical_ns"] > 500 * MS


def test_a_command_that_is_stopped_after_a_set_time_is_not_blamed_on_that_time(run):
    capture, _ = run("timeout 0.5 sh -c 'while :; do :; done'")
    report = capture.json()
    assert "elapsed_ns" not in report
    assert report["findings"][0]["kind"] in ("cpu", "runqueue")


def test_a_command_that_outlasts_the_recording_has_no_critical_path(run):
    capture, _ = run("sleep 0.6", "-d", "0.2")
    assert not [f for f in capture.json()["findings"] if {"critical_ns", "predicted"} & set(f)]


def test_no_other_target_has_its_command_line_recorded(spawn, record):
    recording = record("-p", spawn("sleep", "60").pid)
    time.sleep(0.1)
    assert {row[0] for row in recording.stop().sql("SELECT command_line FROM processes")} == {""}
