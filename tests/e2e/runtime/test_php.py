"""PHP: its functions in the stacks."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from app_servers import PackagedPhpFpm
from harness import MS, ROOT, time_under
from source_lines import BLOCKED, RUNNING, time_on_line
from toolchains import DEBIAN_PHP, PHPS, php

SCRIPT = ROOT / "tests/workloads/stacks/php/waits.php"
PAGE = SCRIPT.with_name("shop.php")
HANDLER = "Shop\\Cart::total"
JIT = ("-d", "opcache.jit_buffer_size=16M", "-d", "opcache.jit=tracing")

# The first use of a version installs it.
pytestmark = pytest.mark.timeout(600)
every_version = pytest.mark.parametrize("version", PHPS)


@pytest.fixture
def run(spawn, record):
    """The process is gone before the recorder sees any of its waits."""

    def start(version, way):
        process = spawn(php(version), SCRIPT, way).ready()
        recording = record("-p", process.pid)
        os.kill(recording.pid, signal.SIGSTOP)
        process.go()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        os.kill(recording.pid, signal.SIGCONT)
        return recording.wait()

    return start


def record_fpm(record, server, *flags):
    workers = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    return record("-p", ",".join([str(server.pid), *workers]), *flags)


@pytest.mark.parametrize("settings", [(), ("-d", "opcache.enable=0"), JIT], ids=str)
def test_a_running_server_shows_its_handler_in_nearly_all_of_its_time(record, settings):
    with PackagedPhpFpm(*settings, pages=[PAGE]) as server:
        server.get(PAGE.name)
        # With few samples, the server's own share of them would vary too much.
        recording = record_fpm(record, server, "--frequency", 999)
        waited_ns = sum(int(server.get(PAGE.name)[1].split()[1]) for _ in range(8))
        capture = recording.stop()
        page = server.folder / PAGE.name
        blocked_ns = time_on_line(capture, BLOCKED, HANDLER, page, "line of the wait")
        running_ns = time_on_line(capture, RUNNING, HANDLER, page, "line of the work")

    assert 0.99 * 8 * 20 * MS <= blocked_ns <= waited_ns
    work = capture.folded("--kind", "cpu")
    assert time_under(work, "{main}", HANDLER) >= 0.95 * sum(work.values())
    # Compiled code notes its line only when it calls out.
    assert settings == JIT or running_ns >= 0.95 * sum(work.values())
    assert [f["function"] for f in capture.json()["findings"] if f["kind"] == "sleep"] == [HANDLER]


def test_pages_that_take_turns_at_one_address_keep_their_own_names(record, tmp_path):
    pages = [tmp_path / f"page_{n}.php" for n in range(10, 40)]
    for page in pages:
        page.write_text(f"<?php function {page.stem}() {{ usleep(5000); }} {page.stem}(); echo 1;")
    with PackagedPhpFpm("-d", "opcache.enable=0", pages=pages) as server:
        recording = record_fpm(record, server)
        for page in pages:
            server.get(page.name)
        capture = recording.stop()

    rows = capture.sql("SELECT function, file FROM lines WHERE function LIKE 'page%'")
    assert {(row["function"], os.path.basename(row["file"])) for row in rows} == {
        (page.stem, page.name) for page in pages
    }


@every_version
def test_a_script_that_sleeps_on_is_read_from_outside(spawn, record, version):
    process = spawn(php(version), SCRIPT, "nap").ready()
    capture = record("-p", process.pid, "-d", 0.2).wait()
    assert capture.sql("SELECT 1 FROM processes WHERE runtime = ?", f"php{version}")
    assert time_on_line(capture, BLOCKED, "{main}", SCRIPT, "line of the read") > 150 * MS


@every_version
@pytest.mark.parametrize(
    "way, calls",
    [
        ("callback", r"callback;array_map;\{closure[^;]*\}"),
        ("generator", "generator;numbers"),
        ("fiber", r"fiber;Fiber::start;(\{fiber\};)?nap"),
    ],
)
def test_the_last_wait_of_a_script_has_its_callers_and_its_line(run, version, way, calls):
    capture = run(version, way)
    assert time_on_line(capture, BLOCKED, "nap", SCRIPT, "line of the nap") >= 49 * MS
    stacks = [";".join(stack) for stack in capture.folded() if "nap" in stack]
    assert all(re.search(r"\{main\};" + calls, stack) for stack in stacks), stacks


def test_a_deep_stack_is_whole_up_to_the_limit_and_marked_beyond(run):
    stacks = run(DEBIAN_PHP, "deep").folded()
    shapes = {(s.count("descend"), "deep" in s, "[truncated]" in s) for s in stacks if "nap" in s}
    assert shapes == {(101, True, False), (254, False, True)}


def test_an_unknown_version_gets_a_note_and_native_stacks(spawn, record, tmp_path):
    changed = shutil.copy(php(DEBIAN_PHP), tmp_path / "php9")
    known, unknown = (api.to_bytes(4, "little") for api in (20220829, 20990101))
    changed.write_bytes(changed.read_bytes().replace(known, unknown))
    process = spawn(changed, "-n", SCRIPT, "nap").ready()
    capture = record("-p", process.pid, "-d", 0.2).wait()
    assert "PHP functions of php9 are not shown" in capture.report()
    assert time_under(capture.folded(), "execute_ex") > 0
    assert time_under(capture.folded(), "{main}") == 0
