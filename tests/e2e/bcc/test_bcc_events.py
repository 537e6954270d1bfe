"""execsnoop, exitsnoop, killsnoop, threadsnoop, syscount and filetop."""

import errno
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from bcc import perform, status_field
from bcc_fixtures import lab_fixture  # noqa: F401
from harness import MS, wallprof
from procfs import wait_until

NO_SUCH_PID = 0x7FFFFFF0


def test_execsnoop_gives_awkward_arguments_exactly_and_on_one_line(lab):
    lab.isolate()
    tools = [lab.tool("execsnoop", "-n", "^true$", *flags) for flags in ([], ["-q"], ["--json"])]
    short = lab.tool("execsnoop", "-n", "^true$", "--max-args", 3)
    words = ["x" * 4096, "", 'two\nlines"\x1b[2J', *map(str, range(97))]
    pid = lab.run("/bin/true", *words).inner_pid
    plain, quoted, as_json = (tool.stop() for tool in tools)

    escaped = [word.replace("\n", r"\x0a").replace("\x1b", r"\x1b") for word in words]
    assert plain.out.splitlines() == [
        "COMM             PID     PPID    RET ARGS",
        f"true             {pid:<7} 0         0 /bin/true " + " ".join(w or '""' for w in escaped),
    ]
    assert r' "" "two\x0alines\"\x1b[2J" "0" ' in quoted.out
    (event,) = as_json.objects()
    assert (event["args"], event["cut"]) == (["/bin/true", *escaped], False)
    assert short.stop().out.endswith('x "" ...\n')


def test_execsnoop_sees_execveat_scripts_and_failures_and_marks_a_cut(lab, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh -e\n")
    script.chmod(0o755)
    work = lab.isolate().work("tool_events", "execveat")
    successes = lab.tool("execsnoop", "--json", "-l", "missing|by execveat")
    everything = lab.tool("execsnoop", "-x", "--json")
    perform(work)
    lab.run(script, "one", "two")
    lab.run("/bin/sh", "-c", "exec /missing a b", stderr=subprocess.DEVNULL)
    lab.run("/bin/true", "y" * 100_000)
    at, by_script, _, failed, long = everything.stop().objects()

    assert (at["args"][1:], at["argv0"]) == (["by", "execveat"], "other-name")
    assert (at["comm"], at["ppid"], at["parent_comm"]) == ("true", work.inner_pid, "tool_events")
    assert by_script["args"] == [str(script), "one", "two"]
    assert (failed["args"], failed["result"]) == (["/missing", "a", "b"], -errno.ENOENT)
    assert long["cut"] and len(long["args"][1]) > 20_000
    assert [event["comm"] for event in successes.stop().objects()] == ["true", "sh"]


def test_execsnoop_filters_by_user_and_parent(lab):
    work = lab.isolate().work("tool_events", "execveat")
    by_parent = lab.tool("execsnoop", "-P", work.inner_pid, "-TtUCM")
    by_user = lab.tool("execsnoop", "-u", "nobody", "--json")
    perform(work)
    pid = lab.run("setpriv", "--reuid=nobody", "/bin/true").inner_pid
    assert [(event["pid"], event["uid"]) for event in by_user.stop().objects()] == [(pid, 65534)]
    titles, row = by_parent.stop().out.splitlines()
    assert titles == (
        "TIME     TIME(s) UID   COMM             PID     PCOMM            PPID    CPU  RET ARGS"
    )
    assert row.split()[5:7] == ["tool_events", str(work.inner_pid)]


@pytest.fixture(scope="module")
def tiny_program(tmp_path_factory):
    """Without a loader, thousands of runs take a second or two."""
    path = tmp_path_factory.mktemp("tiny") / "tiny"
    source = "void _exit(int); void _start(void) { _exit(0); }"
    command = ["cc", "-xc", "-", "-static", "-nostartfiles", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def test_execsnoop_has_8000_parallel_execs_in_order(lab, tiny_program):
    group = lab.favoured()
    work = lab.work("tool_events", "execs", tiny_program, group=group)
    tool = lab.tool("execsnoop", "--cgroup", group.path)
    perform(work)
    seen = [tuple(map(int, row[-1].split("-"))) for row in tool.stop().table("COMM")]
    assert len(seen) == 8000 and not tool.err
    for worker in range(8):
        assert [turn for who, turn in seen if who == worker] == list(range(1000))


def test_execsnoop_counts_exactly_what_a_stalled_reader_loses(lab, tiny_program):
    group = lab.cgroup()
    tool = lab.tool("execsnoop", "--json", "--cgroup", group.path, "--max-args", 1)
    tool.process.popen.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(tool.process.pid, "State")[0] == "T", "a stop")
    loop = 'i=0; while [ $((i += 1)) -le 200 ]; do "$0" "$1"; done'
    lab.run("/bin/sh", "-c", loop, tiny_program, "z" * 27_000, group=group)
    tool.process.popen.send_signal(signal.SIGCONT)
    lines = tool.stop().objects()
    lost = sum(line.get("lost", 0) for line in lines)
    assert lost > 0 and lost + sum("args" in line for line in lines) == 201
    assert f"lost {lost} events" in tool.err


def test_exitsnoop_reports_each_process_once_when_its_last_thread_ends(lab):
    work = lab.isolate().work("tool_events", "exits")
    flags = (["--json"], ["-x", "--utc", "--label", "L"], ["--per-thread", "--json"])
    tools = [lab.tool("exitsnoop", *each) for each in flags]
    pids = perform(work)
    processes, failures, threads = (tool.stop() for tool in tools)

    assert [(e["comm"], e["pid"], e["exit_code"], e["signal"]) for e in processes.objects()] == [
        ("clean", pids["clean"], 0, 0),
        ("failed", pids["failed"], 3, 0),
        ("killed", pids["killed"], 0, 9),
        ("outlived", pids["outlived"], 5, 0),
        ("crowd", pids["crowd"], 6, 0),
    ]
    assert {event["ppid"] for event in processes.objects()} == {work.inner_pid}
    assert 100 * MS <= processes.objects()[3]["age_ns"] < 30_000 * MS
    assert failures.out.startswith(
        "TIME-UTC     LABEL PCOMM            PID     PPID    TID     AGE(s)  EXIT_CODE\n"
    )
    endings = [" ".join(row[7:]) for row in failures.table("TIME-UTC")]
    assert endings == ["code 3", "signal 9 (KILL)", "code 5", "code 6"]
    counts = Counter(event["comm"] for event in threads.objects())
    assert (counts["clean"], counts["outlived"], counts["crowd"]) == (1, 2, 9)


def test_execsnoop_and_exitsnoop_agree_with_libbpf_tools(lab):
    group = lab.cgroup(version=2)
    shell = lab.start("sh", "-c", "echo ready; read x; /bin/true a b; /bin/false c; exit 7")
    group.add(shell.ready().pid)
    execs = lab.tool("execsnoop", "--cgroup", group.path), lab.peer("execsnoop", "-c", group.path)
    exits = lab.tool("exitsnoop", "--cgroup", group.path), lab.peer("exitsnoop", "-c", group.path)
    shell.popen.communicate("go\n")
    wait_until(lambda: "false" in execs[1].out and "code 7" in exits[1].out, "the peers' lines")
    ours = execs[0].stop().table("COMM")
    assert len(ours) == 2 and sorted(ours) == sorted(execs[1].stop().table("PCOMM"))
    ours, theirs = (sorted(r[:4] + r[5:] for r in tool.stop().table("PCOMM")) for tool in exits)
    assert len(ours) == 3 and ours == theirs


def test_killsnoop_names_sender_target_and_result_however_a_signal_is_sent(lab):
    work = lab.isolate().work("tool_events", "signals", group=lab.favoured())
    flags = (["--json"], ["-x"], ["-s", "42,KILL"], ["-T", work.inner_pid])
    tools = [lab.tool("killsnoop", *each) for each in flags]
    child = perform(work)["child"]
    everything, failures, chosen, received = (tool.stop() for tool in tools)

    sender, kernel = (work.inner_pid, "tool_events"), (0, "[kernel]")
    keys = ("pid", "comm", "signal", "target_pid", "result")
    assert [tuple(event[key] for key in keys) for event in everything.objects()] == [
        *((*sender, number, child, 0) for number in (40, 41, 42, 43, 44, 45, 0)),
        (*sender, 46, NO_SUCH_PID, -errno.ESRCH),
        (*sender, 47, child, -errno.ESRCH),
        (*sender, 99, child, -errno.EINVAL),
        (*kernel, signal.SIGPIPE, work.inner_pid, 0),
        (*kernel, signal.SIGALRM, work.inner_pid, 0),
        (*sender, signal.SIGKILL, child, 0),
        (*kernel, signal.SIGCHLD, work.inner_pid, 0),
    ]
    assert [row[3] for row in failures.table("TIME")] == ["46", "47", "99"]
    assert [row[3] for row in chosen.table("TIME")] == ["42", "9"]
    assert [row[3] for row in received.table("TIME")] == ["13", "14", "17"]


def test_killsnoop_does_not_name_a_sender_outside_its_namespace(lab):
    work = lab.isolate().work("tool_events", "calls")
    tool = lab.tool("killsnoop")
    os.kill(work.pid, signal.SIGURG)
    rows = [row[1:] for row in tool.stop().table("TIME")]
    assert rows == [["0", "[outside]", str(int(signal.SIGURG)), str(work.inner_pid), "0"]]


def test_killsnoop_agrees_with_libbpf_tools_on_kill_tkill_and_tgkill(lab):
    work = lab.work("tool_events", "signals")
    ours, theirs = lab.tool("killsnoop", "-p", work.pid), lab.peer("sigsnoop", "-k", "-p", work.pid)
    perform(work)
    wait_until(lambda: len(theirs.table("TIME")) >= 7, "the peer's lines")
    # For tgkill the peer shows the thread as the target, and we show its process.
    rows = [{(*row[1:4], row[5]) for row in tool.stop().table("TIME")} for tool in (ours, theirs)]
    assert len(rows[1]) == 7 and rows[1] < rows[0]


def test_threadsnoop_names_each_threads_start_function(lab):
    work = lab.work("tool_events", "threads")
    tool = lab.tool("threadsnoop", "-p", work.pid)
    perform(work)
    rows = tool.stop().table("TIME(ms)")
    assert [row[3] for row in rows] == ["first_job"] * 20 + ["start_more"] + ["second_job"] * 3
    assert {tuple(row[1:3]) for row in rows} == {(str(work.pid), "tool_events")}


def test_threadsnoop_names_the_capability_that_it_lacks(lab):
    work = lab.work("tool_events", "threads")
    without = ("setpriv", "--bounding-set=-sys_admin")
    said = wallprof("threadsnoop", "-p", work.pid, prefix=without, status=1).stderr
    assert "CAP_SYS_ADMIN" in said and said.count("\n") == 1


def test_threadsnoop_probes_the_libc_of_each_process_and_misses_no_thread(lab, tmp_path):
    """Every process here gets a copy of libc, so that no probe lands in the machine's own."""
    libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    copies = {}
    for name in ("init", "early", "late"):
        (tmp_path / name).mkdir()
        shutil.copy(libc, tmp_path / name)
        copies[name] = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path / name)}
    early = lab.isolate(env=copies["init"]).work("tool_events", "threads", env=copies["early"])
    tool = lab.tool("threadsnoop", "--json", env=copies["init"])
    late = lab.work("tool_events", "threads", env=copies["late"])
    perform(early)
    perform(late)
    counts = Counter((event["pid"], event["function"]) for event in tool.stop().objects())
    assert (counts[early.inner_pid, "first_job"], counts[late.inner_pid, "[unknown]"]) == (20, 24)


def test_syscount_counts_filters_and_times_exactly(lab):
    work = lab.work("tool_events", "calls")
    flags = ([], ["-x"], ["-e", "EBADF"], ["--syscall", "getppid", "-P"], ["-L"])
    tools = [lab.tool("syscount", "-T", 99, "--json", "-p", work.pid, *each) for each in flags]
    children = lab.tool("syscount", "--json", "-c", work.pid)
    start_ns = time.monotonic_ns()
    slept = perform(work)["slept"]
    outer_ns = time.monotonic_ns() - start_ns
    plain, failures, one_error, one_call, timed = (tool.stop().only("rows") for tool in tools)

    assert plain[:3] == [
        {"syscall": "getppid", "count": 5000},
        {"syscall": "chdir", "count": 300},
        {"syscall": "fchdir", "count": 70},
    ]
    assert failures == [*plain[1:3], {"syscall": "[unknown: 9999]", "count": 1}]
    assert one_error == plain[2:3]
    assert one_call == [{"pid": work.pid, "comm": "tool_events", "count": 5000}]
    (sleeps,) = [row for row in timed if row["syscall"] == "clock_nanosleep"]
    assert sleeps["count"] == 4 and 40 * MS <= sleeps["total_ns"] <= slept
    assert sum(row["total_ns"] for row in timed) < outer_ns
    # The child's return from its parent's fork is no call of its own.
    assert {row["syscall"] for row in children.stop().only("rows")} - {"set_robust_list"} == {
        "getpgid"
    }


def test_syscount_agrees_with_libbpf_tools(lab):
    work = lab.work("tool_events", "calls")
    tools = [run("syscount", "-T", 4, "-p", work.pid) for run in (lab.tool, lab.peer)]
    perform(work)
    ours, theirs = (tool.stop().table("SYSCALL") for tool in tools)
    assert ours == theirs and ours[0] == ["getppid", "5000"]
    assert "SYSCALL                   COUNT\ngetppid                    5000\n" in tools[0].out


def test_syscount_runs_a_command_and_gives_its_status():
    script = "cd /; cd /; cd /; echo said; exit 4"
    result = wallprof("syscount", "--syscall", "chdir", "--exec", "sh", "-c", script, status=4)
    assert "said\n" in result.stdout and re.search(r"^chdir +3$", result.stdout, re.MULTILINE)
    assert "cannot run /missing" in wallprof("syscount", "--exec", "/missing", status=1).stderr
    assert {"read", "futex"} < set(wallprof("syscount", "-l").stdout.split())


def test_filetop_keeps_files_of_one_name_apart_and_counts_the_bytes_moved(lab, tmp_path):
    for name in ("one/same", "two/same", "vector"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("0123456789")
    work = lab.work("tool_events", "files", tmp_path)
    flags = ([], ["-a", "--write-only"], ["-d", tmp_path / "two"], ["-s", "reads", "-r", 1])
    tools = [lab.tool("filetop", "-p", work.pid, "--json", *each, 30) for each in flags]
    text = lab.tool("filetop", "-p", work.pid, 30)
    perform(work)
    keys = ("file", "type", "reads", "read_bytes", "writes", "written_bytes")
    plain, writes, in_two, top = (
        [tuple(row[key] for key in keys) for row in tool.stop().only("rows")] for tool in tools
    )

    assert plain == [
        ("written", "R", 0, 0, 50, 102400),
        ("same", "R", 3, 30, 0, 0),
        ("vector", "R", 2, 17, 0, 0),
        ("same", "R", 1, 10, 0, 0),
    ]
    assert {row[1:] for row in writes} == {plain[0][1:], ("S", 0, 0, 1, 7), ("O", 0, 0, 1, 5)}
    assert in_two == top == plain[1:2]
    assert (
        "TID     COMM             READS  WRITES R_Kb    W_Kb    T FILE\n"
        f"{work.pid:<7} tool_events      0      50     0       100     R written\n"
    ) in text.stop().out
