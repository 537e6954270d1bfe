"""Stacks of real JVMs: read from their memory, and by frame pointers and a perf map."""

import errno
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import MS, time_under, workload
from servers import HOST
from source_lines import BLOCKED, RUNNING, time_on_line
from stacks import (
    advice,
    assert_is_wait,
    blocked,
    environment,
    figures_and_awake_ns,
    whole_time_under,
)
from toolchains import (
    DEBIAN_JAVA,
    JAVAS,
    NEWEST_JAVA,
    OLDEST_JAVA,
    WORKLOADS,
    java,
    java_classes,
    python,
)
from web_servers import HttpClient

TILL = WORKLOADS / "stacks/Till.java"
LOCK_WAIT = ("JavaMain", "Shop.main", "Shop.round", "Shop.checkStock", "ObjectMonitor::enter")
SLEEP = ("Shop.reprice", "Shop.fetchPrice", "pthread_cond_timedwait")
QUIET = "-XX:CompileCommand=quiet"
COMPILED_SHOP = ("-Xcomp", "-XX:TieredStopAtLevel=1", QUIET,
                 "-XX:CompileCommand=compileonly,Shop::*")
# With -Xbatch, a method is compiled as soon as it is hot.
HOT = ("-Xbatch", QUIET, "-XX:CompileCommand=dontinline,*::apart*")
G1 = ("-XX:-UseSerialGC", "-XX:+UseG1GC")
BLIND = (workload("deny_call"), "process_vm_readv", errno.EPERM)
SPIN = ("Basket.run", "Basket.apartSpin", "Basket.apartTotal", "price", "Basket.apartTax")

read_versions = pytest.mark.parametrize("version", JAVAS)


@pytest.fixture
def profile(spawn, record):
    """Records from "go" to "done". Returns the capture, the program's figures and its pid."""
    maps = []

    def run(version, *arguments, with_map=False, **options):
        command = (java(version), "-XX:+UseSerialGC", "-cp", java_classes(), *arguments)
        target = spawn(*command).ready()
        if with_map:
            maps.append(Path(f"/tmp/perf-{target.pid}.map"))
            write_map = ["jcmd", str(target.pid), "Compiler.perfmap"]
            subprocess.run(write_map, check=True, capture_output=True)
        recording = record("-p", target.pid, env=environment(), **options)
        # The launcher runs main() on the first thread that it starts.
        main_tid = int(os.listdir(f"/proc/{target.pid}/task")[1])
        figures, awake_ns = figures_and_awake_ns(target, main_tid)
        capture = recording.stop()
        capture.awake_ns = awake_ns
        return capture, figures, target.pid

    yield run
    for path in maps:
        path.unlink(missing_ok=True)


def assert_shop_is_named(capture, figures):
    stacks = blocked(capture)

    assert_is_wait(whole_time_under(stacks, *LOCK_WAIT), figures["waited"], capture.awake_ns)
    assert whole_time_under(stacks, *SLEEP) > 250 * MS


def methods_of(stack):
    return [name for name in stack if name.startswith(("Basket", "java.", "jdk.", "sun."))]


@read_versions
def test_a_running_server_shows_its_handler_in_nearly_all_of_its_time(spawn, record, version):
    server = spawn(java(version), "-cp", java_classes(), "Till", HOST)
    port = server.figures()["port"]

    def get():
        with HttpClient(port) as client:
            client.send()
            return int(client.input.read(client.read_head()))

    get()
    # With few samples, the server's own share of them would vary too much.
    recording = record("-p", server.pid, "--frequency", 999)
    waited_ns = sum(get() for _ in range(5))
    capture = recording.stop()

    def on_line(state, mark):
        return time_on_line(capture, state, "Till.handle", TILL, mark, named="Till.java")

    running = capture.folded("--kind", "cpu")
    pool_ns = sum(ns for stack, ns in running.items() if stack[0].startswith("pool-"))
    slept_ns = sum(capture.folded("--wait-kind", "sleep").values())
    assert 80 * MS <= 0.99 * slept_ns <= on_line(BLOCKED, "line of the wait") <= 1.05 * waited_ns
    assert on_line(RUNNING, "line of the work") >= 0.95 * pool_ns > 0


@read_versions
def test_interpreted_methods_are_named_and_no_flag_is_asked_for(profile, version):
    capture, figures, _ = profile(version, "Shop")

    assert_shop_is_named(capture, figures)
    lambdas = {name for stack in blocked(capture) for name in stack if "Shop$$Lambda" in name}
    assert lambdas in ({"Shop$$Lambda.run"}, {"Shop$$Lambda$1.run"})
    assert "Java process" not in advice(capture)


@read_versions
def test_a_lock_wait_is_under_its_compiled_methods_without_any_flag_for_it(profile, version):
    capture, figures, _ = profile(version, *COMPILED_SHOP, "Shop")

    assert_shop_is_named(capture, figures)


def test_frame_pointers_and_a_map_serve_where_the_memory_cannot_be_read(profile):
    flags = (*COMPILED_SHOP, "-XX:-Inline", "-XX:+PreserveFramePointer")
    capture, figures, _ = profile(DEBIAN_JAVA, *flags, "Shop", with_map=True, prefix=BLIND)

    assert_shop_is_named(capture, figures)
    assert whole_time_under(blocked(capture), "Interpreter", *SLEEP) > 0
    assert "PreserveFramePointer" not in advice(capture)


def test_a_jvm_that_cannot_be_read_is_told_the_flag_and_the_map(profile):
    capture, _, pid = profile(DEBIAN_JAVA, "Shop", prefix=BLIND)

    assert "-XX:+PreserveFramePointer" in advice(capture)
    assert f"jcmd {pid} Compiler.perfmap" in advice(capture)


def test_a_jvm_without_the_perfmap_command_gets_advice_that_works(profile):
    capture, _, _ = profile(OLDEST_JAVA, "Shop", prefix=BLIND)
    assert "perf-map-agent" in advice(capture) and "jcmd" not in advice(capture)


@read_versions
def test_optimised_code_has_the_stacks_that_java_itself_gives(profile, version):
    capture, depths, _ = profile(version, *HOT, "Basket")
    parked = {stack: ns for stack, ns in blocked(capture).items() if "Unsafe_Park" in stack
              and stack[0] == "worker"}
    assert methods_of(max(parked, key=parked.get)) == sorted(depths, key=depths.get, reverse=True)

    # The methods are so short that most samples find a frame half built or half taken down.
    samples = Counter()
    for stack, ns in capture.folded("--kind", "cpu").items():
        path = tuple("price" if name.endswith(".price") else name for name in methods_of(stack))
        if stack[0] == "worker" and "[truncated]" in stack:
            samples["cut"] += ns
        elif set(path) & set(SPIN[1:]):
            samples["right" if path == SPIN[:len(path)] else "wrong"] += ns
    assert samples["right"] > 10 * samples["cut"] + 50 * samples["wrong"]


@read_versions
def test_a_frame_that_was_deoptimised_as_it_waited_keeps_its_inlined_methods(profile, version):
    capture, _, _ = profile(version, *HOT, "Changes", "deoptimise")

    waiting = ("Changes.apartSell", "Changes.book", "ObjectMonitor::enter")
    assert whole_time_under(blocked(capture), *waiting) > 90 * MS


def assert_holders_are_named(capture):
    found = {
        (lock["comm"], holder["comm"])
        for lock in capture.json()["findings"]
        for holder in lock["chain"][:1]
        if lock["kind"] == "lock" and "Stalls.reprice" in holder["stack"]
    }
    assert found == {(f"{name}-waiter", f"{name}-holder") for name in ("monitor", "lock", "shared")}


@pytest.mark.parametrize(
    "version, flag",
    [
        *((version, "-XX:+UseCompressedOops") for version in JAVAS),
        (OLDEST_JAVA, "-XX:-UseCompressedOops"),
        (NEWEST_JAVA, "-XX:+UseCompactObjectHeaders"),
    ],
)
def test_locks_that_are_never_released_name_their_holders(spawn, record, version, flag):
    target = spawn(java(version), flag, "-cp", java_classes(), "Stalls", "locks").ready()

    assert_holders_are_named(record("-p", target.pid, "-d", 0.5).wait())


@read_versions
def test_contended_locks_name_the_frames_of_their_holders(profile, version):
    assert_holders_are_named(profile(version, "Stalls", "locks")[0])


@read_versions
def test_a_pause_is_the_collectors_whatever_the_thread_was_doing(profile, version):
    capture, figures, _ = profile(version, *G1, "Stalls", "collections")
    paused = capture.folded("--wait-kind", "gc")

    for method in ("Stalls.collections", "Stalls.spin", "Stalls.doze"):
        assert 0.5 < time_under(paused, method) / figures["paused"] < 1.2, method
    # On a busy machine, the collector's threads also wait for a CPU.
    first = next(found for found in capture.json()["findings"] if found["kind"] != "runqueue")
    assert first["kind"] == "gc"


def test_a_class_in_the_memory_of_an_unloaded_one_has_its_own_name(profile):
    compiled = ("-Xcomp", "-XX:TieredStopAtLevel=1", QUIET,
                "-XX:CompileCommand=compileonly,Changes$*::run")
    capture, _, _ = profile(DEBIAN_JAVA, *compiled, "Changes", "unload")

    later = ("Changes.afterUnloading", "Changes$New.run", "Changes.nap")
    assert whole_time_under(blocked(capture), *later) > 450 * MS


def test_a_jvm_that_embeds_python_shows_the_frames_of_both(spawn, record):
    home = python("3.8").parents[1]
    script = "def ask(): print('ready', flush=True); input()\nask()"
    embeds = ("--enable-native-access=ALL-UNNAMED", WORKLOADS / "python/Embeds.java")
    command = (java(NEWEST_JAVA), *embeds, home / "lib/libpython3.8.so", script)
    target = spawn(*command, env=environment(PYTHONHOME=home)).ready()
    stacks = record("-p", target.pid, "-d", 0.3).wait().folded("--kind", "offcpu", "--idle")

    assert time_under(stacks, "Embeds.main", "ask")
