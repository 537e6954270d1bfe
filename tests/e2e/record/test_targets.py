"""Each way to name a target records those threads and no others."""

import procfs
import pytest
from harness import workload
from recorder_checks import (
    IN_PID_NAMESPACE,
    beside,
    committed,
    ledgers,
    run_through,
    stop_inside,
    target_names,
)

THREADS = {"family", "sibling", "latecomer"}
DESCENDANTS = {"elder", "younger", "grandchild"}

pytestmark = pytest.mark.patient


@pytest.fixture
def family(spawn):
    return spawn(workload("family")).ready()


@pytest.fixture
def stranger(spawn):
    return spawn(workload("timed_naps"), 1, 100_000, 2).ready()


def test_pid_takes_in_descendants_present_and_future(family, stranger, record):
    stranger.go()
    _, capture = run_through(family, record("-p", family.pid))
    assert target_names(capture) == THREADS | DESCENDANTS

    threads = {thread["comm"]: thread for thread in ledgers(capture)}
    assert threads["sibling"]["pid"] == family.pid
    assert threads["sibling"]["tid"] == procfs.tid_named(family.pid, "sibling")
    assert {threads["elder"]["pid"], threads["younger"]["pid"]} == set(procfs.children(family.pid))
    assert threads["younger"]["wall_ns"] < threads["elder"]["wall_ns"]


def test_no_children_keeps_to_the_threads_of_the_process(family, record):
    _, capture = run_through(family, record("-p", family.pid, "--no-children"))
    assert target_names(capture) == THREADS


def test_list_of_pids_records_each(family, stranger, record):
    _, capture = run_through(family, record("-p", f"{family.pid},{stranger.pid}"))
    assert target_names(capture) == THREADS | DESCENDANTS | {"timed_naps"}


def test_tid_records_that_thread_alone(family, record):
    _, capture = run_through(family, record("-t", procfs.tid_named(family.pid, "sibling")))
    assert target_names(capture) == {"sibling"}


def test_command_is_recorded_with_its_descendants(record):
    recording = record("--", workload("family")).ready()
    recording.go()
    recording.figures()
    recording.go()
    assert target_names(recording.wait()) == THREADS | DESCENDANTS


@pytest.mark.parametrize("version", [1, 2])
def test_cgroup_records_its_members_and_those_below(version, cgroup, spawn, stranger, record):
    group = cgroup(version=version)
    below = cgroup(parent=group)
    member = spawn(workload("family"), preexec_fn=below.enter).ready()
    stranger.go()
    recording = record("--cgroup", group.path)
    newcomer = spawn(workload("family"), "newcomer", preexec_fn=group.enter).ready()
    _, capture = run_through(member, recording)

    assert target_names(capture) == THREADS | DESCENDANTS | {"newcomer"}
    assert newcomer.pid in {thread["pid"] for thread in ledgers(capture)}


def test_cgroup_records_only_those_threads_of_a_process_that_are_in_it(cgroup, family, record):
    group = cgroup(version=1)
    (group.path / "tasks").write_text(str(procfs.tid_named(family.pid, "sibling")))
    assert target_names(record("--cgroup", group.path).stop()) == {"sibling"}


def test_comm_records_a_process_that_takes_the_name_later(spawn, record):
    rename = "echo ready; read _; printf renamed >/proc/self/comm; echo ready; read _"
    namespace = spawn(*IN_PID_NAMESPACE, "sh", "-c", rename).ready()
    recording = record("--comm", "renamed", prefix=beside(namespace))
    namespace.go()
    namespace.ready()

    def window_ns():
        return committed(recording.path, "window_ns") or 0

    # The pass that goes with the next commit may have come before the new name.
    for _ in range(2):
        procfs.wait_until(lambda before=window_ns(): window_ns() > before, "another commit")
    assert target_names(stop_inside(recording)) == {"renamed"}


def test_comm_records_every_process_of_that_name(spawn, record):
    namespace = spawn(*IN_PID_NAMESPACE, workload("timed_naps"), 1, 100_000, 2).ready()
    namespace.go()
    inside = beside(namespace)
    for _ in range(2):
        spawn(*inside, workload("family")).ready()
    capture = stop_inside(record("--comm", "family", prefix=inside))

    assert len({thread["pid"] for thread in ledgers(capture) if thread["comm"] == "family"}) == 2
    assert {"family", "sibling"} <= target_names(capture) <= THREADS | DESCENDANTS


def test_all_records_its_own_pid_namespace_and_nothing_outside(spawn, stranger, record):
    stranger.go()
    family = spawn(*IN_PID_NAMESPACE, workload("family")).ready()
    recording = record("-a", prefix=beside(family))
    family.go()
    family.figures()
    capture = stop_inside(recording)

    named = {row["comm"] for row in capture.sql("SELECT comm FROM threads")}
    assert {comm for comm in named if "wallprof" not in comm} == THREADS | DESCENDANTS
    assert target_names(capture) >= THREADS | DESCENDANTS
    assert [thread["pid"] for thread in ledgers(capture) if thread["comm"] == "family"] == [1]
