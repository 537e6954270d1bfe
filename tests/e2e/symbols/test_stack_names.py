"""Where names come from: symbol tables, debug files, servers, and other namespaces."""

import http.server
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import MS, time_under
from stacks import SHAPES, advice, blocked, built, environment, from_main, install, only_nap, run

LEAST_RIGHTS = ("setpriv", "--bounding-set=-all,+bpf,+perfmon")
NAMED = ("outer", "nap_one")

pytestmark = pytest.mark.patient


def build_id(name):
    notes = subprocess.check_output(["readelf", "--notes", built(name)], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def by_build_id(directory, name):
    return directory / ".build-id" / build_id(name)[:2] / f"{build_id(name)[2:]}.debug"


def is_unnamed(stack):
    return stack[-1].startswith("app+0x") and "main" not in stack and stack[0] != "[truncated]"


@pytest.fixture
def stripped(tmp_path):
    """Its debug link names a file that is not beside it."""
    return install("napper-one.linked", tmp_path / "bin" / "app")


@pytest.mark.parametrize("libc_symbols", [True, False])
def test_the_c_library_has_its_familiar_names(tmp_path, libc_symbols):
    settings = {} if libc_symbols else {"WALLPROF_DEBUG_DIR": tmp_path}
    stacks = blocked(run(tmp_path, SHAPES, "familiar_calls", **settings))

    for call in ("read", "pthread_mutex_lock"):
        assert time_under(stacks, "_start", "__libc_start_main", "familiar_calls", call) > 0
    assert (time_under(stacks, "start_thread") > 0) == libc_symbols
    assert not [name for stack in stacks for name in stack if "@" in name or "__GI_" in name]


def test_cpp_and_rust_are_demangled(tmp_path):
    assert from_main(only_nap(run(tmp_path, built("mangled")))) == (
        "shop::Queue<int>::pop",
        "shop::stock::reserve",
        "<shop::cart::Cart>::checkout",
    )


def test_mini_debug_info_gives_names(tmp_path):
    assert from_main(only_nap(run(tmp_path, built("napper-one.mini")))) == NAMED


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "debug/{bin}", "build-id"])
def test_a_debug_file_gives_names(tmp_path, stripped, place):
    path = tmp_path / place.format(bin=stripped.parent) / "napper-one.debug"
    if place == "build-id":
        path = by_build_id(tmp_path / "debug", "napper-one")
    install("napper-one.debug", path)
    capture = run(tmp_path, stripped, WALLPROF_DEBUG_DIR=tmp_path / "debug")

    assert from_main(only_nap(capture)) == NAMED


def test_a_debug_file_of_another_build_is_refused(tmp_path, stripped):
    install("napper-two", stripped.parent / "napper-one.debug")

    assert is_unnamed(only_nap(run(tmp_path, stripped)))


def test_without_a_build_id_the_checksum_decides(tmp_path):
    program = install("napper-no-build-id.linked", tmp_path / "app")
    debug = install("napper-no-build-id.debug", tmp_path / "napper-no-build-id.debug")
    assert from_main(only_nap(run(tmp_path, program))) == NAMED

    debug.write_bytes(debug.read_bytes() + b"\0")
    assert is_unnamed(only_nap(run(tmp_path, program)))


def test_a_fifo_in_place_of_a_debug_file_is_not_waited_for(tmp_path, stripped):
    os.mkfifo(stripped.parent / "napper-one.debug")

    assert is_unnamed(only_nap(run(tmp_path, stripped)))


@pytest.fixture
def debuginfod(tmp_path):
    """A server that has the test program's debug file, or that stalls when asked for it."""
    released = threading.Event()
    page = f"/buildid/{build_id('napper-one')}/debuginfo"
    body = Path(built("napper-one.debug")).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != page:
                self.send_error(404)
            elif server.stalls:
                released.wait()
            else:
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.stalls = False
        server.settings = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        released.set()
        server.shutdown()


def test_debuginfod_gives_names(tmp_path, stripped, debuginfod):
    capture = run(tmp_path, stripped, **debuginfod.settings, DEBUGINFOD_MAXTIME=60)
    assert from_main(only_nap(capture)) == NAMED


def test_a_stalled_debuginfod_is_given_up_with_the_cure(tmp_path, stripped, debuginfod):
    debuginfod.stalls = True
    capture = run(tmp_path, stripped, **debuginfod.settings)

    assert is_unnamed(only_nap(capture))
    assert f"debuginfod-find debuginfo {build_id('napper-one')}" in advice(capture)

    debuginfod.stalls = False
    capture = run(tmp_path, stripped, **debuginfod.settings, DEBUGINFOD_MAXTIME=60)
    assert from_main(only_nap(capture)) == NAMED


def with_bind_mount(inner, outer, *command):
    script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, inner, outer, *command)


@pytest.mark.parametrize("inner", ["napper-one", "napper-one.linked"])
def test_names_come_from_the_file_inside_a_mount_namespace(spawn, record, tmp_path, inner):
    path = install("napper-two", tmp_path / "outside" / "app")
    install(inner, tmp_path / "inside" / "app")
    install("napper-one.debug", tmp_path / "inside" / "napper-one.debug")
    target = spawn(*with_bind_mount(tmp_path / "inside", path.parent, path, "wait")).ready()
    recording = record("-p", target.pid, env=environment())
    target.go()

    assert from_main(only_nap(recording.wait())) == NAMED


def test_short_processes_in_a_mount_namespace_are_named_after_their_end(spawn, record, tmp_path):
    path = install("napper-two", tmp_path / "outside" / "app")
    install("napper-one", tmp_path / "inside" / "app")
    loop = ("sh", "-c", 'echo ready; read go; "$0"; "$0"; echo ready; read end', path)
    target = spawn(*with_bind_mount(tmp_path / "inside", path.parent, *loop)).ready()
    recording = record("-p", target.pid, env=environment())
    recording.popen.send_signal(signal.SIGSTOP)
    target.go()
    target.ready()
    recording.popen.send_signal(signal.SIGCONT)

    assert from_main(only_nap(recording.stop())) == NAMED


def test_with_the_least_rights_a_command_is_still_named(tmp_path):
    assert from_main(only_nap(run(tmp_path, built("napper-one"), prefix=LEAST_RIGHTS))) == NAMED


def test_a_program_that_we_may_not_read_gets_a_note_and_no_names(spawn, record, tmp_path):
    path = install("napper-one", tmp_path / "app")
    os.chown(path, 65534, 65534)
    os.chmod(path, 0o700)
    target = spawn(path, "wait").ready()
    recording = record("-p", target.pid, prefix=LEAST_RIGHTS, env=environment())
    target.go()
    capture = recording.wait()
    stacks = blocked(capture)

    assert time_under(stacks, "[truncated]") > 15 * MS and time_under(stacks, "outer") == 0
    assert re.search(r"may not read .*CAP_SYS_PTRACE", advice(capture))


def test_a_program_written_over_does_not_lend_its_names_to_the_one_before(tmp_path):
    path = install("napper-fixed-one", tmp_path / "first")
    os.link(path, tmp_path / "second")
    script = 'cd "$0"; ./first; cp "$1" first; ./second'
    stacks = blocked(run(tmp_path, "sh", "-c", script, tmp_path, built("napper-fixed-two")))

    assert time_under(stacks, "second", "nap_two") > 0
    assert time_under(stacks, "second", "nap_one") == time_under(stacks, "first", "nap_two") == 0


def test_pids_are_those_of_our_own_namespace(tmp_path):
    nested = ("unshare", "--pid", "--fork", "--mount-proc")
    # /proc is still wallprof's here, so the shell learns the pid that wallprof's `ps` would show.
    script = 'read pid rest < /proc/self/stat; echo $pid $$; exec "$0"'
    command = ("unshare", "--pid", "--fork", "sh", "-c", script, built("napper-one"))
    capture = run(tmp_path, *command, prefix=nested)
    outer_pid, inner_pid = map(int, capture.output.split())
    threads = capture.json("--idle")["threads"]

    assert inner_pid == 1 and 1 < outer_pid < 100
    assert [thread["pid"] for thread in threads if thread["comm"] == "napper-one"] == [outer_pid]
    assert from_main(only_nap(capture)) == NAMED
