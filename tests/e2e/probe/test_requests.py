"""--request and funclatency, against workloads that count and time their own calls."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from cgroups import Cgroup
from harness import MS, ROOT, time_under, wallprof, workload
from probing import Tracing, play
from procfs import stolen_ns, wait_until, wait_until_asleep
from pytest import approx

SOURCES = ROOT / "tests/workloads"
BOTH_METHODS = pytest.mark.parametrize(
    "method", [{}, {"WALLPROF_PERF_UPROBES": "1"}], ids=["best", "perf_events"]
)


@pytest.fixture
def program(tmp_path):
    """A copy, which no other process on the machine runs."""
    return shutil.copy(workload("timed_calls"), tmp_path)


@pytest.fixture
def target(spawn, program):
    return spawn(program).ready()


@pytest.fixture
def timed(record):
    """The report of one scene, and the workload's own figures."""

    def run(process, spec, scene, count, **options):
        recording = record("-p", process.pid, "--request", spec, **options)
        figures = play(process, scene, count)
        run.capture = recording.stop()
        assert process.popen.poll() is None
        return run.capture.json(), figures

    return run


@pytest.fixture
def funclatency(started):
    def start(*arguments, **options):
        started.append(Tracing("funclatency", *arguments, **options))
        return started[-1]

    return start


def histograms(tool):
    return [each for line in tool.lines() for each in line["histograms"]]


def totals(capture):
    columns = ("duration_ns", "running_ns", "runnable_ns", "throttled_ns", "blocked_ns")
    sums = ", ".join(f"sum({column}) AS {column}" for column in columns)
    return dict(capture.sql(f"SELECT {sums} FROM requests")[0])


def test_requests_are_split_into_the_parts_that_they_were_built_from(target, timed):
    stolen_before_ns = stolen_ns()
    report, truth = timed(target, "handle_request", "parts", 60)
    rows = timed.capture.sql("SELECT * FROM requests ORDER BY start_ns")
    assert report["requests"]["count"] == 60
    assert 2 * totals(timed.capture)["duration_ns"] == sum(totals(timed.capture).values())

    # The workload's own figure is wrong where a hypervisor strikes between its clock readings.
    errors = [abs(row["running_ns"] - truth[f"running_ns.{n}"]) for n, row in enumerate(rows)]
    stolen = stolen_ns() - stolen_before_ns
    struck = [n for n in sorted(range(60), key=errors.__getitem__)[-3:] if MS < errors[n] <= stolen]
    kept = set(range(60)) - set(struck)

    def seen(column):
        return sum(rows[n][column] for n in kept)

    def built(column):
        return sum(truth[f"{column}.{n}"] for n in kept)

    assert seen("running_ns") == approx(built("running_ns"), rel=0.03)
    assert seen("blocked_ns") == approx(built("blocked_ns"), rel=0.03)
    assert seen("runnable_ns") == approx(built("runnable_ns"), abs=0.03 * seen("duration_ns"))


def test_time_under_a_quota_is_throttled(target, timed):
    with Cgroup() as group:
        group.set_quota(4_000, 20_000)
        group.favour()
        group.add(target.pid)
        _, truth = timed(target, "handle_request", "busy", 30)
    seen = totals(timed.capture)
    queued_ns = seen["runnable_ns"] + seen["throttled_ns"]
    assert seen["throttled_ns"] > 0.3 * seen["duration_ns"]
    assert seen["duration_ns"] == approx(sum(truth.values()), rel=0.2)
    assert queued_ns > seen["running_ns"]


def test_stall_in_one_request_of_a_hundred_is_the_first_finding_of_the_tail(target, timed):
    with Cgroup() as group:
        group.favour()
        group.add(target.pid)
        requests = timed(target, "handle_request", "stall", 200)[0]["requests"]
    first = requests["tail"]["findings"][0]
    assert requests["count"] == 200 == sum(bucket["count"] for bucket in requests["histogram"])
    assert (first["kind"], first["resource"], first["median_each_ns"]) == ("lock", "cache_lock", 0)
    assert "refresh_cache" in first["chain"][0]["stack"]
    assert "main" in first["stack"]
    assert requests["p50_ns"] < 50 * MS < requests["p99_ns"]
    median = requests["median"]["findings"]
    assert "lock" not in [finding["kind"] for finding in median]
    assert ("ask_backend", False) in [(each["function"], each["idle"]) for each in median]
    assert requests["slowest"][0]["findings"][0]["resource"] == "cache_lock"

    text = timed.capture.report()
    assert text.startswith("200 requests (handle_request): p50 ")
    assert text.index("%  lock cache_lock") < text.index("The slowest") < text.index("All of")
    spans = json.loads(timed.capture.report("--format", "trace"))["traceEvents"]
    assert sum(span.get("cat") == "request" and span["ph"] == "b" for span in spans) == 200


def test_diff_compares_the_percentiles(target, timed):
    before, _ = timed(target, "handle_request", "parts", 5)
    first = timed.capture.path
    after, _ = timed(target, "handle_request", "busy", 3)
    paths = (first, timed.capture.path)
    compared = json.loads(wallprof("diff", *paths, "--format", "json").stdout)["requests"]
    for side, report in (("before", before), ("after", after)):
        assert compared[side].items() <= report["requests"].items()
    assert (compared["before"]["count"], compared["after"]["count"]) == (5, 3)
    assert "\np99 " in wallprof("diff", *paths).stdout
    page = wallprof("diff", *paths, "--format", "html").stdout
    assert "the probed requests" in page and ">p99<" in page


def test_request_that_never_ends_is_shown_and_not_counted(target, record):
    recording = record("-p", target.pid, "--request", "handle_request")
    play(target, "hang", 0)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
    time.sleep(0.3)
    requests = recording.stop().json()["requests"]
    [hung] = requests["slowest"]
    assert (requests["count"], requests["clipped"], hung["clipped"]) == (0, 1, True)
    assert hung["blocked_ns"] > 300 * MS and hung["findings"][0]["function"] == "ask_backend"


def test_request_in_which_its_process_dies_is_clipped_there(spawn, program, target, record):
    survivor = spawn(program).ready()
    recording = record("-p", f"{target.pid},{survivor.pid}", "--request", "handle_request")
    play(target, "hang", 0)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
    target.kill()
    # Long enough for the recorder to forget the thread.
    play(survivor, "parts", 25)
    capture = recording.stop()
    requests = capture.json()["requests"]
    assert (requests["count"], requests["clipped"]) == (25, 1)
    [cut] = capture.sql(
        "SELECT r.start_ns + r.duration_ns - t.end_ns, r.blocked_ns FROM requests r "
        f"JOIN threads t ON t.id = r.thread WHERE t.tid = {target.pid}"
    )
    assert cut[0] == 0 and cut[1] > 0
    assert "not seen to return before its thread ended" in capture.report("--top", 26)


def test_recursion_is_one_request(target, timed):
    requests = timed(target, "descend", "recursion", 10)[0]["requests"]
    assert (requests["count"], requests["nested"]) == (10, 40)
    assert requests["histogram"][0]["to_ns"] > 5 * MS


def test_call_left_by_longjmp_is_counted_and_not_timed(target, timed):
    report, truth = timed(target, "may_jump", "longjmp", 20)
    assert report["requests"]["count"] == 10
    assert 10 * MS < totals(timed.capture)["duration_ns"] <= truth["inside_ns"]
    assert any(note.startswith("10 calls are not timed") for note in report["notes"])


def test_exceptions_pass_through_timed_functions(spawn, timed, tmp_path):
    program = tmp_path / "thrower"
    subprocess.run(["g++", "-O2", "-o", program, SOURCES / "probes/timed_throw.cc"], check=True)
    target = spawn(program).ready()
    for spec, count in (("shop::validate", 10), ("thrower:shop::recover", 20)):
        report, truth = timed(target, spec, "throw", 20)
        assert (truth["caught"], report["requests"]["count"]) == (10, count)


@pytest.mark.parametrize("spec", ["tail_into_libc", "tail_into_own"])
def test_request_lasts_until_the_function_that_it_jumps_to_returns(target, timed, spec):
    timed(target, spec, "tail_calls", 10)
    rows = timed.capture.sql("SELECT duration_ns FROM requests")
    assert len(rows) == 10 and min(row[0] for row in rows) >= 2 * MS


def test_caller_through_a_pointer_is_learned(target, timed):
    report, _ = timed(target, "tail_into_libc", "pointer", 150)
    missed = sum(int(note.split()[0]) for note in report["notes"] if "not timed" in note)
    assert missed < 100 and report["requests"]["count"] + missed == 150


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "stocker"
    build = ["go", "build", "-ldflags=-s -w", "-o", program, SOURCES / "probes/timed_go.go"]
    subprocess.run(build, check=True)
    return program


def test_go_call_left_by_a_panic_is_no_open_request(spawn, record, go_program):
    target = spawn(go_program).ready()
    recording = record("-p", target.pid, "--request", "main.serve")
    play(target, "panics", 0)
    wait_until_asleep(target.pid)
    report = recording.stop().json()
    assert (report["requests"]["count"], report["requests"]["clipped"]) == (0, 1)
    assert any(note.startswith("2 calls are not timed") for note in report["notes"])


def test_go_calls_are_followed_by_goroutine_while_their_stacks_grow(spawn, timed, go_program):
    report, truth = timed(spawn(go_program).ready(), "main.handle", "handle", 20)
    assert truth["sum"] == 2000 * sum(range(501))
    assert report["requests"]["count"] == 2000
    assert not any("not timed" in note for note in report["notes"])
    assert len(timed.capture.sql("SELECT DISTINCT goroutine FROM requests")) == 100
    assert totals(timed.capture)["duration_ns"] == approx(truth["inside_ns"], rel=0.03)
    median = report["requests"]["median"]
    assert median["estimated"] and median["blocked_ns"] > 0
    assert ("main.awaitStock", False) in [(f["function"], f["idle"]) for f in median["findings"]]


@BOTH_METHODS
def test_usdt_pair_is_enabled_by_its_semaphores_only_meanwhile(target, timed, method):
    spec = "usdt:shop:order-start,order__done"
    report, truth = timed(target, spec, "usdt", 25, env={**os.environ, **method})
    assert (report["requests"]["count"], truth["semaphore"]) == (25, 1)
    assert report["requests"]["p50_ns"] > MS
    assert play(target, "usdt", 1)["semaphore"] == 0


@BOTH_METHODS
def test_untraced_copy_gets_no_breakpoint(spawn, program, target, record, method):
    copy = spawn(program).ready()
    for process in (target, copy):
        play(process, "inspect", 0)
    recording = record("-p", target.pid, "--request", "hot_frame", env={**os.environ, **method})
    assert [play(process, "inspect", 1)["changed"] for process in (target, copy)] == [1, 0]
    play(copy, "frame", 100)
    play(target, "frame", 7)
    assert recording.stop().json()["requests"]["count"] == 7


@BOTH_METHODS
def test_children_of_a_forking_program_are_timed_from_birth(spawn, program, target, record, method):
    play(target, "successor", 0)
    recording = record("-p", target.pid, "--request", "hot_frame", env={**os.environ, **method})
    play(target, "children", 50)

    # A copy that starts now has the probes too, until it meets one: then its code changes back.
    copy = spawn(program).ready()
    play(copy, "inspect", 0)
    play(copy, "frame", 1)
    wait_until(lambda: play(copy, "inspect", 1)["changed"])
    play(target, "frame", 7)
    assert recording.stop().json()["requests"]["count"] == 57


def test_child_beside_an_untraced_copy_is_probed_a_moment_late(spawn, program, target, record):
    spawn(program).ready()
    play(target, "inspect", 0)
    recording = record("-p", target.pid, "--request", "handle_request")
    play(target, "successor", 0)
    play(target, "busy", 50)
    report = recording.stop().json()
    assert 10 < report["requests"]["count"] <= 50
    assert any("before being probed" in note for note in report["notes"])


def test_library_that_is_loaded_later_is_timed(target, timed):
    library = f"/usr/lib/{os.uname().machine}-linux-gnu/libz.so.1"
    report, _ = timed(target, f"{library}:compressBound", "plugin", 50)
    assert report["requests"]["count"] == 50


def test_command_is_timed_from_its_first_call(program):
    result = wallprof("--request", "hot_frame", "--", program, input="frame 3\nchildren 4\n")
    assert "\n7 requests (hot_frame)" in result.stdout


def test_output_with_the_ending_of_a_format_gets_the_report(program, tmp_path):
    path = tmp_path / "x.json"
    wallprof("-o", path, "--request", "hot_frame", "--", program, input="")
    assert json.loads(path.read_text())["requests"]["count"] == 0


@BOTH_METHODS
def test_target_is_well_after_wallprof_is_killed(target, record, funclatency, method):
    options = {"env": {**os.environ, **method}}
    play(target, "inspect", 0)
    tracers = [
        record("-p", target.pid, "--request", "hot_frame", **options),
        record("-p", target.pid, "--request", "usdt:shop:order__start,order__done", **options),
        funclatency("-p", target.pid, "hot_leaf", **options),
    ]
    target.popen.stdin.write("frame 2000000\n")
    target.popen.stdin.flush()
    wait_until(lambda: ") R " in Path(f"/proc/{target.pid}/stat").read_text())
    for tracer in tracers:
        tracer.kill()
    assert target.figures()["elapsed_ns"] and target.popen.poll() is None
    wait_until(lambda: play(target, "inspect", 1) == {"changed": 0})
    wait_until(lambda: play(target, "usdt", 1) == {"semaphore": 0})


def test_probe_that_fires_too_often_is_warned_of(target, timed):
    report, _ = timed(target, "hot_frame", "frame", 30_000)
    assert any("distorts the result" in note for note in report["notes"])


def test_samples_within_a_probes_single_step_are_in_the_probed_function(target, record):
    recording = record("-p", target.pid, "--request", "hot_frame", "--frequency", 997)
    play(target, "frame", 100_000)
    stacks = recording.stop().folded("--kind", "cpu")
    assert time_under(stacks, "[unknown]") < 0.02 * time_under(stacks, "hot_frame")


def test_hits_that_find_the_ring_full_are_counted(target, record):
    recording = record("-p", target.pid, "--request", "hot_frame", "--ring-size", "4K")
    play(target, "frame", 5000)
    report = recording.stop().json()
    [lost] = [each["events"] for each in report["lost"]["causes"] if "probes" in each["cause"]]
    assert 0 < report["requests"]["count"] <= 5000 - lost / 2


@pytest.mark.parametrize(
    "spec, status, message",
    [
        ("handle_requst", 1, "did you mean handle_request"),
        ("usdt:shop:order__start,order__dome", 1, "shop:order__done"),
        ("nowhere:handle_request", 1, "has not loaded nowhere"),
        ("loops_to_entry", 1, "will not probe loops_to_entry in timed_calls: it loops back"),
        ("c:strlen", 1, "only chooses an implementation"),
        ("usdt:shop", 2, "cannot understand"),
        (":handle_request", 2, "cannot understand"),
    ],
)
def test_bad_spec_is_refused_with_the_reason(target, tmp_path, spec, status, message):
    path = tmp_path / "x.wallprof"
    result = wallprof("record", "-p", target.pid, "-o", path, "--request", spec, status=status)
    assert message in result.stderr and not path.exists()


def test_process_without_its_main_thread_is_refused_or_noted(spawn, program, target, record):
    play(target, "leaderless", 0)
    wait_until(lambda: ") Z " in Path(f"/proc/{target.pid}/stat").read_text())
    reason = f"cannot probe process {target.pid}: its main thread has exited"
    assert reason in wallprof("-p", target.pid, "-d", 1, "--request", "descend", status=1).stderr

    both = f"{target.pid},{spawn(program).ready().pid}"
    notes = record("-p", both, "--request", "descend").stop().json()["notes"]
    assert sum(reason in note for note in notes) == 1


def test_probes_lists_functions_and_usdt_probes(target, program):
    assert wallprof("probes", program, "hot_*f").stdout == "timed_calls:hot_leaf\n"
    assert "(refused: it loops" in wallprof("probes", program, "loops_to").stdout
    listed = wallprof("probes", target.pid).stdout.splitlines()
    assert {"libc.so.6:fsync", "usdt:shop:order__done", "timed_calls:descend"} <= set(listed)
    assert "no function" in wallprof("probes", program, "zzzz", status=1).stderr
    assert "no program" in wallprof("probes", __file__, status=1).stderr


def test_funclatency_prints_the_layout_of_bcc(target, funclatency):
    tool = funclatency("-u", "-p", target.pid, "descend")
    play(target, "recursion", 4)
    output = tool.stop()
    assert tool.messages == 'Tracing 1 functions for "descend"... Hit Ctrl-C to end.\n'
    assert "     usecs               : count     distribution\n" in output
    assert output.rstrip().endswith(" usecs, count: 20")


@BOTH_METHODS
def test_funclatency_keeps_nested_functions_apart(target, funclatency, method):
    pattern = "^(tail|hot)_"
    tool = funclatency("--json", "-Fr", "-p", target.pid, pattern, env={**os.environ, **method})
    play(target, "frame", 1000)
    play(target, "tail_calls", 5)
    seen = {each["Function"].split()[0]: each for each in histograms(tool)}
    assert seen["hot_frame"]["total_ns"] > seen["hot_leaf"]["total_ns"]
    assert seen["tail_into_own"]["total_ns"] > 10 * MS
    seen.pop("tail_into_libc", None)
    counts = {name: each["count"] for name, each in seen.items()}
    assert counts == {"hot_frame": 1000, "hot_leaf": 1000, "tail_into_own": 5, "tail_callee": 10}


def watch_code(process, function):
    """Returns a function that lists the offsets at which the code has changed since."""
    listing = subprocess.check_output(["nm", "-S", f"/proc/{process.pid}/exe"], text=True)
    [row] = [line.split() for line in listing.splitlines() if line.endswith(f" {function}")]
    base = int(Path(f"/proc/{process.pid}/maps").read_text().split("-")[0], 16)

    def code():
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), int(row[1], 16), base + int(row[0], 16))

    before = code()
    return lambda: [at for at, byte in enumerate(code()) if byte != before[at]]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="reads x86-64 instructions")
def test_probes_keep_off_vector_instructions(spawn, funclatency):
    target = spawn(workload("timed_vectors")).ready()
    entry, known, learned = (
        watch_code(target, name) for name in ("bits_of", "call_directly", "call_by_pointer")
    )
    tool = funclatency("--json", "-Fr", "-p", target.pid, "^(bits_of|jump_away|only_vectors)$")
    assert play(target, "all", 1) == {"wrong": 0}
    wait_until(lambda: known() and learned())
    assert (entry(), known(), learned()) == ([5, 9], [12], [7])
    assert play(target, "all", 10) == {"wrong": 0}
    counts = {each["Function"].split()[0]: each["count"] for each in histograms(tool)}
    assert counts["bits_of"] == 11 and counts["jump_away"] >= 18
    assert "only_vectors in timed_vectors: it begins with instructions" in tool.messages


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="reads x86-64 instructions")
def test_probe_after_a_known_call_keeps_off_vector_instructions(spawn, funclatency):
    target = spawn(workload("timed_vectors")).ready()
    known = watch_code(target, "call_directly")
    funclatency("-p", target.pid, "jump_away")
    assert known() == [12]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="reads x86-64 instructions")
@pytest.mark.parametrize("scene, breakpoints", [("clock", 1), ("import", 2)])
def test_only_a_function_of_known_code_gets_a_uretprobe(target, funclatency, scene, breakpoints):
    changed = watch_code(target, f"hot_{scene}")
    tool = funclatency("--json", "-p", target.pid, f"hot_{scene}")
    assert len(changed()) == breakpoints
    play(target, scene, 100)
    assert [each["count"] for each in histograms(tool)] == [100]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 gets uretprobes")
@pytest.mark.parametrize(
    "function, flags",
    [
        ("name_caller", ["-O2"]),
        ("name_caller", ["-O0"]),
        ("call_pointer", ["-O2", "-fcf-protection=none", "-mindirect-branch=thunk"]),
        ("divide", ["-O2", "-fnon-call-exceptions", "-DTHROW_ON_FAULT"]),
    ],
)
def test_funclatency_keeps_a_return_address_that_is_needed(
    spawn, funclatency, tmp_path, function, flags
):
    program = tmp_path / "timed_returns"
    subprocess.run(["g++", *flags, "-o", program, SOURCES / "probes/timed_returns.cc"], check=True)
    process = spawn(program).ready()
    tool = funclatency("--json", "-p", process.pid, function)
    assert play(process, "all", 10) == {"right": 10}
    assert [each["count"] for each in histograms(tool)] == [10]


def test_funclatency_of_a_file_covers_each_process_that_runs_it(spawn, program, funclatency):
    tool = funclatency("--json", "-l", 2, f"{program}:descend")
    for _ in range(2):
        play(spawn(program).ready(), "recursion", 3)
    assert [each["count"] for each in histograms(tool)] == [12]


def test_funclatency_reports_each_interval_and_ends_by_itself(target):
    result = wallprof("funclatency", "--json", "-i", 0.1, "-d", 0.35, "-p", target.pid, "descend")
    assert 1 <= len(result.stdout.splitlines()) <= 4
    assert "kernel's functions" in wallprof("funclatency", "vfs_read", status=2).stderr
