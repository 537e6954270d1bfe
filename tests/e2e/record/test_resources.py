"""What the recorder stores about a wait: its resource, its waker, and a lock's holder."""

import pytest
from harness import Capture, Process, Recording, wallprof, workload

FUTEX, FILE, TCP, UNIX, PIPE, CHILD = 1, 2, 3, 5, 6, 9
LISTENING, ACCEPTED, OUTBOUND = 1, 2, 4
CLIPPED_END, TIMEOUT = 2, 32
WAKE_THREAD, WAKE_INTERRUPT = 1, 3

WAITS = """
    SELECT t.comm, e.flags AS event_flags, e.wake_source, c.name AS call, r.*,
           holder.comm AS holder, holder.tid AS holder_tid, waker.comm AS waker
    FROM events e JOIN threads t ON t.id = e.thread
    LEFT JOIN calls c ON c.id = e.call LEFT JOIN resources r ON r.id = e.resource
    LEFT JOIN threads holder ON holder.id = e.holder LEFT JOIN threads waker ON waker.id = e.waker
    WHERE e.state = 3 ORDER BY e.duration_ns
"""


@pytest.fixture(scope="module", params=["best", "sys_exit"])
def scene(request, tmp_path_factory):
    """The workload's figures, its folder, and each thread's longest wait by its name."""
    folder = tmp_path_factory.mktemp("things")
    hook = [] if request.param == "best" else ["--resume-hook", request.param]
    program = Process([workload("waits_on_things")], cwd=folder)
    try:
        figures = {**program.figures(), "pid": program.pid, "folder": folder}
        program.ready()
        recording = Recording(folder / "things.wallprof", "-p", program.pid, *hook)
        program.go()
        figures |= program.figures()
        program.ready()
        capture = recording.stop()
    finally:
        program.kill()
    return figures, {row["comm"]: row for row in capture.sql(WAITS)}


def test_tcp_sockets_name_their_peer_and_their_end(scene):
    figures, waits = scene
    server = f"127.0.0.1:{figures['port']}"
    assert (waits["listener"]["name"], waits["listener"]["flags"]) == (server, LISTENING)
    assert (waits["outbound"]["name"], waits["outbound"]["flags"]) == (server, OUTBOUND)
    assert waits["accepted"]["flags"] == ACCEPTED
    assert waits["accepted"]["detail"] == f"127.0.0.1:{figures['polled_port']}"
    assert waits["accepted"]["name"] == waits["poll"]["detail"]
    assert {waits[name]["type"] for name in ("listener", "outbound", "accepted")} == {TCP}


def test_descriptors_closed_right_after_the_wait_are_still_named(scene):
    figures, waits = scene
    unix = waits["unix"]
    assert (unix["type"], unix["name"], unix["flags"]) == (UNIX, "service.sock", OUTBOUND)
    assert (unix["peer_pid"], unix["detail"]) == (figures["pid"], "main")
    assert waits["pipe"]["type"] == PIPE
    assert waits["pipe"]["name"] == f"pipe:[{waits['pipe']['address']}]"


def test_the_sender_is_the_waker_even_through_loopback_tcp(scene):
    figures, waits = scene
    for name in ("outbound", "unix", "pipe", "epoll"):
        # A packet that the kernel leaves to ksoftirqd has no sender, and is an interrupt's work.
        deferred = figures.get(f"deferred_{name}")
        expected = (WAKE_INTERRUPT, None) if deferred else (WAKE_THREAD, "main")
        assert (waits[name]["wake_source"], waits[name]["waker"]) == expected, name


def test_a_poll_that_never_returns_names_its_socket(scene):
    figures, waits = scene
    assert waits["poll"]["name"] == f"127.0.0.1:{figures['polled_port']}"
    assert waits["poll"]["event_flags"] & (CLIPPED_END | TIMEOUT) == CLIPPED_END | TIMEOUT


def test_an_epoll_names_the_socket_that_ended_its_wait(scene):
    figures, waits = scene
    assert waits["epoll"]["name"] == f"127.0.0.1:{figures['watched_port']}"
    assert not waits["epoll"]["event_flags"] & TIMEOUT


@pytest.mark.parametrize("kind", ["plain", "pi", "robust", "reading", "writing"])
def test_a_lock_taken_before_the_recording_names_its_symbol_and_holder(scene, kind):
    _, waits = scene
    symbol = "table_lock+0x" if kind in ("reading", "writing") else f"{kind}_lock"
    assert waits[kind]["type"] == FUTEX
    assert waits[kind]["name"].startswith(symbol)
    assert waits[kind]["holder"] == "main"


def test_a_condition_has_no_holder_and_a_join_names_its_thread(scene):
    _, waits = scene
    assert waits["condition"]["name"].startswith("never_signalled")
    assert waits["condition"]["holder"] is None
    assert waits["join"]["holder"] == "condition"


def test_a_file_lock_names_its_path_and_its_holder(scene):
    figures, waits = scene
    assert waits["flock"]["name"] == str(figures["folder"] / "locked")
    assert waits["flock"]["holder_tid"] == figures["child"]


def test_a_waited_for_child_is_named(scene):
    figures, waits = scene
    assert (waits["child"]["type"], waits["child"]["peer_pid"]) == (CHILD, figures["child"])


def test_a_major_fault_names_the_mapped_file(tmp_path):
    path, data = tmp_path / "faults.wallprof", tmp_path / "cold.dat"
    command = ("--", workload("cold_pages"), data)
    result = wallprof("record", "--threshold", "1us", "-o", path, *command)
    assert int(result.stdout.split()[1]) >= 200, "the temporary folder must be on a disk"
    faults = [row for row in Capture(path).sql(WAITS) if row["call"] is None]
    assert (FILE, str(data)) in {(row["type"], row["name"]) for row in faults}


@pytest.mark.parametrize("follow", [True, False])
def test_a_waker_outside_the_target_is_followed_unless_that_is_turned_off(spawn, record, follow):
    ticks = "import time\nwhile True: print(flush=True); time.sleep(0.02)"
    producer = spawn("/usr/bin/python3", "-c", ticks)
    consumer = spawn("cat", stdin=producer.popen.stdout)
    recording = record("-p", consumer.pid, "-d", 1, *([] if follow else ["--no-follow"]))
    (outsider,) = recording.wait().sql(
        "SELECT role, blocked_ns, (SELECT count(*) FROM events WHERE thread = t.id) AS events,"
        " (SELECT count(waker_user_stack) FROM events WHERE waker = t.id) AS stacks"
        " FROM threads t WHERE tid = ?",
        producer.pid,
    )
    assert outsider["role"] == (1 if follow else 2)
    assert (outsider["blocked_ns"] > 0, outsider["events"] > 0) == (follow, follow)
    assert (outsider["stacks"] > 0) == follow
