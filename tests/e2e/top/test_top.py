"""`wallprof top`, in a pseudo-terminal and into a pipe."""

import os
import re
import select
import signal
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT, WALLPROF, Capture, wallprof
from procfs import status, wait_until
from terminals import DOWN, ESCAPE, LEFT, RIGHT, Terminal

SERVER = (sys.executable, ROOT / "tests/workloads/python/fault_server.py")
FAULT_MS = 200
CAUSE = "sleep in charge_card"
FAST = ("--interval", 0.2)
ROW = re.compile(r"[! ].+? :(\d+) +[\d.]+ +[\d.]+ \w+ +([\d.]+) (\w+) ")
UNITS_MS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3}

pytestmark = pytest.mark.patient


def serve(spawn, *names, function="charge_card"):
    servers = [spawn(*SERVER, "serve", name, function) for name in names]
    for server in servers:
        server.port = server.figures()["port"]
    spawn(*SERVER, "call", 20, *(server.port for server in servers)).ready()
    return servers


def plant(server, ms=FAULT_MS):
    print(ms, file=server.popen.stdin, flush=True)
    server.figures()


def is_asleep(server):
    paths = Path(f"/proc/{server.pid}").glob("task/*/wchan")
    return any("nanosleep" in path.read_text() for path in paths)


def top(*servers):
    return (WALLPROF, "top", "-p", ",".join(str(server.pid) for server in servers))


def rows_of(lines):
    """The rows that have latencies, from the first: port -> p99 in ms."""
    matches = filter(None, map(ROW.match, lines))
    return {int(match[1]): float(match[2]) * UNITS_MS[match[3]] for match in matches}


def settle(terminal, keys):
    """Returns once the table has been drawn whole after these keys. The last line comes last."""
    terminal.press(keys + "?")
    terminal.wait_for(r"^\S+ scroll  Esc back$")
    terminal.press("?")
    terminal.wait_for(r"Enter open")


def open_tab(terminal):
    cells = (terminal.screen.buffer[1][x] for x in range(terminal.screen.columns))
    marked = "".join(cell.data for cell in cells if cell.reverse)
    return marked.strip() if marked.strip() in ("Requests", "Findings", "Stacks") else ""


def test_service_with_a_fault_comes_first_with_its_cause_and_is_saved(spawn, tmp_path):
    # Of one name, as three programs under one interpreter are.
    servers = serve(spawn, "api", "api", "api")
    faulty = servers[1]
    with Terminal(*top(*servers), "--interval", 1, cwd=tmp_path) as terminal:
        terminal.wait_until(lambda: len(rows_of(terminal.lines)) == 3, "three services")
        settle(terminal, " ")
        assert CAUSE not in terminal.text
        plant(faulty)

        # One interval of a second after the other, however late they are shown. The fault begins
        # within one, and must be first in the next, unless the machine did worse harm in that.
        missed = 0
        while True:
            terminal.wait_for("frozen, .* ago")
            settle(terminal, RIGHT)
            slow = [port for port, p99_ms in rows_of(terminal.lines).items() if p99_ms >= FAULT_MS]
            first = terminal.lines[2]
            if faulty.port in slow and first.startswith(f"!api :{faulty.port} ") and CAUSE in first:
                break
            stalled = re.match("!.*(waiting for a CPU|stopped|frozen|fault|disk)", first)
            missed += slow == [faulty.port] and not stalled
            assert missed <= 1, terminal.text

        table = terminal.lines[2:5]
        terminal.wait_for("frozen, .* ago")
        settle(terminal, RIGHT + LEFT)
        assert terminal.lines[2:5] == table

        terminal.press("\r")
        terminal.wait_for(r"Requests  Findings  Stacks(?s:.*)sleep in charge_card")
        terminal.press("\t")
        terminal.wait_for(r"^ 1\. sleep in charge_card")
        terminal.press("\t")
        terminal.wait_for(r"without idle time(?s:.*)charge_card")
        terminal.press("ssqq")
        assert terminal.wait_for_exit() == 0 and terminal.was_taken() and terminal.is_as_found()

    saved = sorted(tmp_path.glob("top-*.wallprof"))
    assert len(saved) == 2
    for path in saved:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.name in terminal.output.decode()
        services = {service["pid"]: service for service in Capture(path).json()["services"]}
        assert CAUSE in Capture(path).report()
        cause = services[faulty.pid]["requests"]["causes"][0]
        assert cause["kind"] == "sleep" and "charge_card" in cause["stack"]


def test_keys_search_regroup_and_follow_the_size(spawn, tmp_path):
    alpha, beta = servers = serve(spawn, "alpha", "beta")
    command = (*top(*servers), *FAST, "--dir", tmp_path / "missing")
    with Terminal(*command, LANG="C", NO_COLOR="1", TERM="xterm-unheard-of") as terminal:
        terminal.wait_until(lambda: len(rows_of(terminal.lines)) == 2, "two services")
        settle(terminal, " /BETA on\r")
        assert f"beta :{beta.port}" in terminal.text and "alpha :" not in terminal.text
        terminal.press(ESCAPE)
        terminal.wait_for("alpha :")
        settle(terminal, "gg" + DOWN)
        assert " PROCESS " in terminal.lines[1] and f"{alpha.pid} a" in terminal.text
        terminal.press("s")
        terminal.wait_for(r"cannot write(?s:.*)--dir")

        for size in ((1, 1), (30, 5)):
            terminal.resize(*size)
            terminal.press("\r\t\t/a\rn+-w?q")
        terminal.resize(132, 50)
        terminal.wait_until(lambda: terminal.lines[49].endswith("q quit"), "keys on line 50")
        terminal.wait_until(lambda: len(terminal.lines[0]) > 125, "title to the edge")

        for server in servers:
            server.kill()
        terminal.wait_for("the target is gone")
        terminal.press("q")
        assert terminal.wait_for_exit() == 0 and terminal.is_as_found()
    assert terminal.output.isascii()
    assert not re.search(rb"\x1b\[[\d;]*\b[34][0-8](;[\d;]*)?m", terminal.output)


def test_hostile_names_do_nothing_to_the_terminal(spawn):
    (server,) = serve(spawn, "\x1b]0;x\x07\udc9b\n", function="\x1b[5m\x9b6n\u202e\r漢字")
    plant(server)
    with Terminal(*top(server), *FAST, size=(200, 50)) as terminal:
        terminal.wait_for(r"^!\\x1b\]0;x\\x07\\x9b\\x0a :\d+ .* sleep in \\x1b\[5m.*\\x0d漢字")
        seen = {""}
        for key in "\r\t\t":
            terminal.press(key)
            terminal.wait_until(lambda: open_tab(terminal) not in seen, "next tab")
            seen.add(open_tab(terminal))
        settle(terminal, "qgg")
        terminal.press("q")
        assert terminal.wait_for_exit() == 0

    # ncurses itself resets the palette when it takes the terminal up again.
    output = terminal.output.decode().replace("\x1b]104\x07", "")
    for active in ("\x1b]", "\x07", "\x9b", "\x1b[5m", "\u202e"):
        assert active not in output
    assert terminal.screen.title == ""


@pytest.mark.parametrize("key, code", [("\x03", 0), ("\x1c", -signal.SIGQUIT)], ids=["int", "quit"])
def test_terminal_is_given_back_on_a_signal(key, code):
    with Terminal(WALLPROF, "top", "-p", os.getpid(), "--no-children", "--no-sockets") as terminal:
        terminal.wait_for("q quit")
        assert terminal.was_taken() and terminal.modes() != terminal.first_modes
        terminal.press(key)

        assert terminal.wait_for_exit() == code and terminal.is_as_found()


def test_job_control_gives_the_terminal_back_and_a_hang_up_ends_it(spawn):
    (server,) = serve(spawn, "api")
    with Terminal("dash", "-i", PS1="shell> ") as terminal:
        terminal.press(" ".join(map(str, (*top(server), *FAST))) + "\n")
        terminal.wait_for("FIRST CAUSE")
        pid = os.tcgetpgrp(terminal.master)
        watch = os.pidfd_open(pid)
        try:
            terminal.press("\x1a")
            terminal.wait_for("Stopped")
            assert terminal.is_as_found()

            terminal.press("bg; echo in the back$?\n")
            terminal.wait_for("in the back0")
            terminal.wait_until(lambda: status(pid)["State"][0] != "T", "running job")
            terminal.press("echo still the shell$?\n")
            terminal.wait_for("still the shell0")
            assert terminal.is_as_found()

            terminal.press("fg\n")
            terminal.wait_until(lambda: terminal.modes() != terminal.first_modes, "return")
            settle(terminal, "")
            terminal.hang_up()
            assert select.select([watch], [], [], TIMEOUT)[0]
        finally:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(watch, signal.SIGKILL)
            os.close(watch)


def test_pipe_gets_a_table_an_interval_until_its_reader_leaves(spawn):
    healthy, faulty = serve(spawn, "able", "b\x1b[2J\xe9")
    plant(faulty)
    settings = {**os.environ, "LC_ALL": "C"}
    process = spawn(*top(healthy, faulty), "--interval", 0.5, stderr=subprocess.PIPE, env=settings)
    lines = [""]
    while not (lines[-1].startswith("!") and CAUSE in lines[-1] and "REQ/S" in lines[-2]):
        lines.append(process.popen.stdout.readline())
        assert lines[-1], process.popen.stderr.read()
    process.popen.stdout.close()

    assert lines[-1].startswith(rf"!b\x1b[2J? :{faulty.port} ")
    assert re.fullmatch(r"\d\d:\d\d:\d\d, [\d.]+ s of pid.*\n", lines[-3])
    assert all(line.isascii() and line[:-1].isprintable() for line in lines)
    assert process.popen.wait(TIMEOUT) == 0


def test_server_that_hung_before_the_start_is_not_called_healthy(spawn):
    server = spawn(*SERVER, "serve", "api")
    port = server.figures()["port"]
    plant(server, 1000 * TIMEOUT)
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.send(b"?")
        wait_until(lambda: is_asleep(server), "the handler's sleep")
        table = wallprof(*top(server)[1:], "-d", 0.3).stdout

    assert re.search(rf"api :{port} +0 +- +- .* (1 stuck: maybe )?{CAUSE}", table), table


def test_dumb_terminal_gets_plain_tables_that_own_up_to_lost_events(spawn):
    (server,) = serve(spawn, "api")
    with Terminal(*top(server), *FAST, "--ring-size", "4K", TERM="dumb") as terminal:
        terminal.wait_until(lambda: re.search(rb"Lost: \d+ events", terminal.output), "losses")
        server.kill()

        assert terminal.wait_for_exit() == 0
    assert b"printing plain tables, as TERM='dumb'" in terminal.output
    assert b"the target is gone" in terminal.output and b"\x1b" not in terminal.output


def test_lost_events_are_on_the_screen(spawn):
    (server,) = serve(spawn, "api")
    with Terminal(*top(server), *FAST, "--ring-size", "4K") as terminal:
        terminal.wait_for(r"\d+ lost \(w\)")
        terminal.press("w")
        terminal.wait_for(r"^Lost: \d+ event(?s:.*)--ring-size")


def test_bad_target_is_an_error_before_the_screen_is_taken():
    assert "starts no command" in wallprof("top", "sleep", status=2).stderr
    with Terminal(WALLPROF, "top", "--cgroup", "/no/such/cgroup") as terminal:
        assert terminal.wait_for_exit() != 0
    assert terminal.output.startswith(b"wallprof: ") and b"\x1b" not in terminal.output
