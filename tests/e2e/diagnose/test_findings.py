"""Planted faults: the first finding names the kind, the resource, the function and the cause."""

import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from faults import WINDOW, alarming, gist, plant
from harness import SECOND, workload
from procfs import wait_until

STRIPPED_LIBC = {**os.environ, "WALLPROF_DEBUG_DIR": "/nonexistent"}
ASLEEP = ("sleep", "", "tape_seek")


@pytest.fixture
def disk():
    """A folder on a disk: /tmp may be in memory, where there is nothing to wait for."""
    with tempfile.TemporaryDirectory(prefix="wallprof-", dir="/var/tmp") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def diagnose(spawn, record, disk, cgroup):
    """Records a fault with glibc as servers have it, stripped, and returns (process, capture)."""

    def run(family, fault, *flags, env=STRIPPED_LIBC, slow_disk=False, favoured=False):
        process = plant(spawn, family, fault, cwd=disk)
        if favoured:
            group = cgroup()
            group.favour()
            group.add(process.pid)
        # A fast virtual disk can do most of its work while the thread still counts as running.
        if slow_disk:
            with suppress(LookupError, OSError):  # not every machine can limit its disk
                group = cgroup(controller="io")
                group.limit_disk(disk, operations=200)
                group.add(process.pid)
        capture = record("-p", process.pid, "-d", WINDOW, *flags, env=env).wait()
        process.kill()
        return process, capture

    return run


def first_finding(capture):
    finding = capture.json()["findings"][0]
    assert finding["severity"] in ("major", "critical"), capture.report()
    assert 0 < finding["p50_ns"] <= finding["p99_ns"] <= finding["max_ns"]
    assert finding["count"] > 0 and finding["advice"]
    return finding


def chain(finding):
    return [gist(link) for link in finding["chain"]]


def test_hot_mutex_blames_the_holders_work_and_not_the_other_waiters(diagnose):
    finding = first_finding(diagnose("lock", "hot_mutex", favoured=True)[1])
    assert gist(finding) == ("lock", "stock_lock", "count_hit")
    assert finding["threads"] > 2
    assert chain(finding) == [("cpu", "", "add_up")]


def test_holder_asleep_is_the_root_cause_and_ranks_after_its_lock(diagnose):
    capture = diagnose("lock", "holder_asleep")[1]
    finding = first_finding(capture)
    assert gist(finding) == ("lock", "stock_lock", "check_stock")
    assert (finding["comm"], finding["chain"][0]["comm"]) == ("front", "reprice")
    assert chain(finding) == [ASLEEP]
    [sleep] = [other for other in capture.json()["findings"] if gist(other) == ASLEEP]
    assert sleep["cause_of"] == 0


def test_holder_computing_is_the_root_cause(diagnose):
    finding = first_finding(diagnose("lock", "holder_computing")[1])
    assert gist(finding) == ("lock", "stock_lock", "check_stock")
    assert chain(finding) == [("cpu", "", "recompute")]


@pytest.mark.parametrize("flags", [(), ("--no-children",)], ids=["target", "followed"])
def test_holder_waiting_on_another_process_leads_into_that_process(diagnose, flags):
    process, capture = diagnose("lock", "holder_calling", *flags)
    finding = first_finding(capture)
    pricer = process.facts["pricer"]
    assert gist(finding) == ("lock", "stock_lock", "check_stock")
    assert chain(finding) == [
        ("network", f"unix socket to pricer (pid {pricer})", "fetch_price"),
        ASLEEP,
    ]
    assert finding["chain"][1]["pid"] == pricer
    assert finding["advice"].startswith("move fetch_price out of")
    assert not any("doubt" in link for link in finding["chain"])
    assert re.search(rf"pricer \(pid {pricer}\), asleep.* <- root cause", capture.report())


def test_waker_that_is_not_followed_is_named_but_not_guessed_at(diagnose):
    process, capture = diagnose("lock", "holder_calling", "--no-children", "--no-follow")
    last = first_finding(capture)["chain"][-1]
    assert (last["pid"], last["kind"]) == (process.facts["pricer"], "other")
    assert "not being traced" in last["doubt"]
    assert "root cause" not in capture.report("--top", 1)


@pytest.mark.parametrize("env", [STRIPPED_LIBC, None], ids=["stripped", "with_symbols"])
@pytest.mark.parametrize(
    "fault, resource, function",
    [
        ("timed_mutex", "stock_lock", "take_timed"),
        ("pi_mutex", "stock_lock", "take_mutex"),
        ("rwlock", "config_lock", "take_rwlock"),
        ("semaphore", "permits", "take_permit"),
    ],
)
def test_every_lock_of_glibc_is_contention(diagnose, fault, resource, function, env):
    finding = first_finding(diagnose("lock", fault, env=env)[1])
    assert gist(finding) == ("lock", resource, function)
    assert chain(finding) == [ASLEEP]


def test_system_v_semaphore_is_contention(diagnose):
    kind, resource, function = gist(first_finding(diagnose("lock", "sysv_semaphore")[1]))
    assert (kind, function) == ("lock", "take_sysv")
    assert resource.startswith("semaphore set ")


def test_file_lock_is_named_by_its_path(diagnose, disk):
    capture = diagnose("lock", "file_lock")[1]
    finding = first_finding(capture)
    assert gist(finding) == ("lock", str(disk / "stock.lock"), "take_file")
    assert chain(finding) == [ASLEEP]


def test_locks_of_many_objects_are_one_finding(diagnose):
    findings = diagnose("lock", "object_locks")[1].json()["findings"]
    [lock] = [f for f in findings if (f["kind"], f["operation"]) == ("lock", "")]
    assert (lock["function"], lock["resources"]) == ("debit", 8)
    assert lock is findings[0]


def test_idle_condition_wait_is_no_contention_but_is_shown_when_it_is_all_there_is(diagnose):
    report = diagnose("lock", "idle_condition")[1].json()
    assert not alarming(report)
    [wait] = [finding for finding in report["findings"] if finding["kind"] == "condition"]
    assert (wait["function"], wait["resource"], wait["idle"]) == ("stand_by", "never", True)


def test_deadlock_from_before_the_recording_has_its_cycle_locks_and_stacks(spawn, record):
    process = plant(spawn, "lock", "deadlock")
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") S " in stat.read_text() for stat in tasks.glob("*/stat")))
    capture = record("-p", process.pid, "-d", 0.3, env=STRIPPED_LIBC).wait()
    deadlock, behind = capture.json()["findings"][:2]
    [other] = deadlock["chain"]
    assert (deadlock["kind"], deadlock["function"]) == ("deadlock", "lock_both")
    assert sorted(deadlock["resource"].split(", ")) == ["orders_lock", "stock_lock"]
    assert {deadlock["comm"], other["comm"]} == {"ship", "cancel"}
    assert deadlock["comm"] in deadlock["stack"] and other["comm"] in other["stack"]
    assert deadlock["clipped"]
    assert gist(behind) == ("lock", "stock_lock", "check_stock")
    assert chain(behind) == [("deadlock", "orders_lock", "lock_both")]


@pytest.mark.parametrize("flags", [(), ("--resume-hook", "sys_exit")], ids=["best", "sys_exit"])
def test_deadlock_is_found_though_the_program_is_killed_first(spawn, record, flags):
    process = plant(spawn, "lock", "deadlock")
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") S " in stat.read_text() for stat in tasks.glob("*/stat")))
    recording = record("-p", process.pid, *flags)
    # Not for synchronising: the waits must be too long for the sampler to leave them out.
    time.sleep(0.1)
    process.kill()
    deadlock = recording.wait().json()["findings"][0]
    assert (deadlock["kind"], deadlock["function"]) == ("deadlock", "lock_both")
    assert sorted(deadlock["resource"].split(", ")) == ["orders_lock", "stock_lock"]


def test_deadlock_of_two_processes_over_files(diagnose, disk):
    deadlock = diagnose("lock", "file_deadlock")[1].json()["findings"][0]
    assert (deadlock["kind"], deadlock["function"]) == ("deadlock", "lock_files")
    assert sorted(deadlock["resource"].split(", ")) == [f"{disk}/a.lock", f"{disk}/b.lock"]
    assert {deadlock["comm"], deadlock["chain"][0]["comm"]} == {"backup", "restore"}


def test_one_lost_half_second_outranks_two_hundred_parked_threads(spawn, record):
    process = spawn(workload("lock_faults"), "among_parked_threads").ready().ready()
    recording = record("-p", process.pid)
    process.go()
    lost_ns = process.figures()["lost_ns"]
    capture = recording.stop()
    finding = first_finding(capture)
    assert gist(finding) == ("lock", "stock_lock", "lose_time")
    assert 0.8 * lost_ns < finding["ns"] <= lost_ns
    assert capture.json()["idle_ns"] > 200 * SECOND / 2
    assert re.search(r"1\. lock stock_lock +[\d.]+ thread-seconds", capture.report())
    assert "stand_by" not in capture.report() and "stand_by" in capture.report("--idle")


def test_exhausted_pool_leads_to_the_slow_backend(diagnose):
    process, capture = diagnose("wait", "exhausted_pool")
    finding = first_finding(capture)
    assert gist(finding) == ("condition", "shelf_filled", "take_one")
    assert chain(finding) == [
        ("network", f"127.0.0.1:{process.facts['port']}", "ask_backend"),
        ("sleep", "", "scan_table"),
    ]


def test_healthy_server_parked_in_the_pools_own_function_gets_no_alarm(diagnose):
    capture = diagnose("wait", "healthy_server", "--no-children")[1]
    assert not alarming(capture.json()), capture.report()
    idle = {f["function"] for f in capture.json("--idle")["findings"] if f["idle"]}
    assert idle >= {"take_one", "acceptor", "watch_descriptors", "pacer"}


def test_slow_backend_is_named_by_address(diagnose):
    process, capture = diagnose("wait", "slow_backend", "--no-children")
    finding = first_finding(capture)
    assert gist(finding) == ("network", f"127.0.0.1:{process.facts['port']}", "ask_backend")
    assert finding["chain"][0]["pid"] == process.facts["backend"]


def test_sleep_within_a_request_outranks_longer_sleeps_of_timers(diagnose):
    finding = first_finding(diagnose("wait", "retry_sleep", "--no-children")[1])
    assert gist(finding) == ("sleep", "", "try_again_later")


def test_synchronous_logging_names_the_file(diagnose, disk):
    capture = diagnose("wait", "fsync_logging", slow_disk=True)[1]
    finding = first_finding(capture)
    assert gist(finding) == ("disk", str(disk / "audit.log"), "log_line")
    assert finding["operation"] == "fsync"


def test_major_faults_name_the_mapped_file(diagnose, disk):
    capture = diagnose("wait", "major_faults", slow_disk=True)[1]
    assert gist(first_finding(capture)) == ("fault", str(disk / "index.db"), "look_up")


def test_full_pipe_leads_to_its_reader(diagnose):
    finding = first_finding(diagnose("wait", "full_pipe")[1])
    kind, resource, function = gist(finding)
    assert (kind, finding["operation"], function) == ("pipe", "write", "emit_record")
    assert re.fullmatch(r"pipe:\[\d+\]", resource)
    assert chain(finding) == [("sleep", "", "ship_record")]


@pytest.mark.parametrize(
    "fault, resource, function",
    [("waited_child", "convert (pid ", "make_thumbnail"), ("joined_thread", "thread ", "fan_out")],
)
def test_wait_for_a_child_leads_into_it(diagnose, fault, resource, function):
    finding = first_finding(diagnose("wait", fault)[1])
    assert (finding["kind"], finding["function"]) == ("child", function)
    assert finding["resource"].startswith(resource)
    assert chain(finding) == [("sleep", "", "resize")]


def test_saturation_names_who_had_the_cpu(diagnose):
    process, capture = diagnose("wait", "saturation")
    finding = first_finding(capture)
    assert gist(finding) == ("runqueue", f"CPU taken by wait_faults (pid {process.pid})", "crunch")
    assert chain(finding) == [("cpu", "", "crunch")]


def test_sleeper_beside_a_spinner_is_woken_by_the_timer(diagnose):
    findings = diagnose("wait", "sleeper_beside_spinner")[1].json()["findings"]
    [sleep] = [finding for finding in findings if gist(finding) == ("sleep", "", "doze")]
    [timer] = sleep["chain"]
    assert (timer["tid"], timer["resource"]) == (0, "timer interrupt") and timer["share"] > 0.9
