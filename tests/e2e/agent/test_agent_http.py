"""The agent's profiles over HTTP, its guards, and its settings."""

import os
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import fetch
from export_readers import Pprof
from harness import SECOND, time_under, wallprof, workload
from servers import free_port, output_of

pytestmark = pytest.mark.patient


def profile(running, tmp_path, page):
    path = tmp_path / page
    path.write_bytes(running.fetch(f"/debug/pprof/{page}"))
    return Pprof(path)


def status_of(running, request):
    with socket.create_connection(running.address, timeout=60) as connection:
        connection.sendall(request)
        return int(connection.makefile("rb").readline().split()[1])


def test_profiles_are_served_side_by_side_each_with_just_its_seconds(
    spawn, agent, contended, tmp_path
):
    spinner = spawn(workload("agent_load"), "compute").ready()
    running = agent("-p", f"{contended.pid},{spinner.pid}", "--interval", 60)
    pages = (
        "wall?seconds=2&comm=lock_faults",
        "offcpu?seconds=1&seconds=1&types=parca&idle=hide",
        "profile?seconds=2",
        "wall?seconds=1&comm=nobody",
    )
    asked_ns = time.time_ns()
    with ThreadPoolExecutor() as pool:
        wall, offcpu, cpu, empty = pool.map(lambda page: profile(running, tmp_path, page), pages)

    for got, seconds in ((wall, 2), (offcpu, 1), (cpu, 2), (empty, 1)):
        assert got.message.duration_nanos == pytest.approx(seconds * SECOND, rel=0.1)
        assert got.message.time_nanos > asked_ns - 0.1 * SECOND
    assert abs(wall.message.time_nanos - cpu.message.time_nanos) < 2 * SECOND
    assert sum(wall.stacks().values()) == pytest.approx(3 * wall.message.duration_nanos, rel=0.05)
    assert time_under(wall.stacks(), "compute") == 0 < time_under(cpu.stacks(), "compute")
    assert time_under(offcpu.stacks(), "check_stock") > 0.5 * SECOND
    assert offcpu.value_type(offcpu.message.sample_type) == ("wallclock", "nanoseconds")
    assert "idle" not in {offcpu.labels(sample)["kind"] for sample in offcpu.message["sample"]}
    assert not empty.stacks()


def test_curl_fetches_a_profile_for_go_tool_pprof_as_the_manual_says(agent, contended, tmp_path):
    url = f"{agent('-p', contended.pid, '--dir', tmp_path).url}/debug/pprof/offcpu?seconds=1"
    script = """sed 's/^/Authorization: Bearer /' token | curl -f --noproxy '*' -H @- -o p "$0" """
    output_of(["sh", "-c", script, url], cwd=tmp_path)
    assert "check_stock" in output_of(["go", "tool", "pprof", "-top", "-cum", tmp_path / "p"])


def test_only_open_orders_count_to_the_limit_and_stopping_answers_them(agent, contended):
    running = agent("-p", contended.pid)
    request = running.raw_request("/debug/pprof/wall?seconds=100")
    impatient = [socket.create_connection(running.address) for _ in range(16)]
    for resets, connection in zip([0, 1] * 8, impatient):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        connection.sendall(request)
    running.settled()
    for connection in impatient:
        connection.close()
    with ThreadPoolExecutor(17) as pool:
        answers = [pool.submit(status_of, running, request) for _ in range(17)]
        running.metrics_when(lambda _: any(answer.done() for answer in answers))
        running.stop()
    assert sorted(answer.result() for answer in answers) == [200] * 16 + [429]


def test_bad_requests_are_refused(agent, contended):
    running = agent("-p", contended.pid)
    for query in ("seconds=0", "seconds=121", "seconds=x", "idle=1", "types=x", "pid=1", "&&"):
        assert running.get(f"/debug/pprof/wall?{query}")[0] == 400, query
    assert running.get("/debug/pprof/heap")[0] == 404
    assert b"/debug/pprof/offcpu" in running.fetch("/")
    for request in (
        b"POST /metrics HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n",
        b"\xff\x00\r\n\r\n",
    ):
        assert status_of(running, request) >= 400
    running.stop()


def test_by_default_only_the_health_check_needs_no_token(agent, contended):
    running = agent("-p", contended.pid)
    kinds = ("offcpu", "profile", "wall", "wakeup", "request", "goroutine_wait")
    for page in (*(f"debug/pprof/{kind}?seconds=1" for kind in kinds), "metrics", ""):
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {'0' * 64}"}):
            assert fetch(f"{running.url}/{page}", **headers)[0] == 401, page
    assert fetch(f"{running.url}/healthz") == (200, b"ok\n")
    assert running.get("/metrics")[0] == 200


def test_the_agents_own_token_is_private_and_outlives_a_restart(agent, contended, tmp_path):
    folder, lax = tmp_path / "made", ("sh", "-c", 'umask 0 && exec "$@"', "sh")
    first = agent("-p", contended.pid, "--dir", folder, prefix=lax)
    first.stop()
    second, other = agent("-p", contended.pid, "--dir", folder), agent("-p", contended.pid)

    assert first.token == second.token != other.token and first.token not in first.messages()
    second.stop()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("owner, mode", [(65534, 0o600), (0, 0o644)])
def test_a_token_that_another_user_may_know_is_refused(agent, contended, tmp_path, owner, mode):
    token = tmp_path / "token"
    token.write_text("0" * 64)
    token.chmod(mode)
    os.chown(token, owner, owner)
    with pytest.raises(RuntimeError, match="other users may know the token in .*hint: delete it"):
        agent("-p", contended.pid, "--dir", tmp_path)


def test_a_token_file_is_read_however_it_was_saved(agent, contended, tmp_path):
    token = tmp_path / "token"
    token.write_text("word")
    running = agent("-p", contended.pid, "--token-file", token)
    for text in ("word\r", "\r\nword \t\r\n\r\n", '"word" \r\n', "'word'"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            token.write_bytes(text.encode(encoding))
            assert running.get("/metrics")[0] == 200, (text, encoding)
    token.write_text("word\nanother\n")
    assert running.get("/metrics")[0] == 401


def test_settings_are_taken_as_people_type_them(agent, contended, tmp_path):
    config, token = tmp_path / "agent.conf", tmp_path / "token #2"
    token.write_text("word")
    lines = ("No_Follow = TRUE", "no-children=Yes", "EXPIRE = 1m30s", "--threshold = 2MS")
    config.write_text("\r".join((*lines, f'token-file = "{token}" # why')), encoding="utf-16")
    running = agent("--config", config, "-p", contended.pid, "--listen", "LOCALHOST:0")

    assert running.token == "word"
    assert running.settled().total("wallprof_threshold_seconds") == 0.002


def test_a_token_guards_all_but_the_health_check_and_can_be_changed(agent, contended, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    running = agent("-p", contended.pid, "--token-file", token)

    def status(page, word):
        return fetch(f"{running.url}/{page}", Authorization=f"Bearer {word}")[0]

    assert fetch(f"{running.url}/healthz")[0] == status("metrics", "first") == 200
    assert fetch(f"{running.url}/metrics")[0] == status("debug/pprof/wall", "firs") == 401
    assert status("metrics", "firstfirst") == status("metrics", "") == 401
    token.write_text("second")
    assert (status("metrics", "first"), status("metrics", "second")) == (401, 200)
    token.write_text("")
    assert status("metrics", "") == status("metrics", "second") == 401


def test_a_file_gives_settings_and_flags_win(agent, contended, tmp_path):
    config, port = tmp_path / "agent.conf", free_port()
    lines = ("# A comment", f"pid = {contended.pid}", "", "threshold = '2ms'  # why", "interval=9")
    config.write_text("\r\n".join(lines))
    running = agent("--config", config, "--listen", f"localhost:{port}")

    assert running.address == ("127.0.0.1", port)
    assert f"pid {contended.pid} (3 threads), in intervals of 250 ms" in running.messages()
    assert running.settled().total("wallprof_threshold_seconds") == 0.002
    second = wallprof("agent", "--config", config, "--listen", f"127.0.0.1:{port}", status=1)
    assert "address already in use; hint:" in second.stderr


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("listne = :1", "unknown key 'listne'"),
        ("listen", "not a setting"),
        ("keep = 15", "keep: '15' is not a duration"),
        ("interval = 1h", "interval must be from"),
        ("no-follow = maybe", "no-follow: 'maybe' is neither true nor false"),
        ("comm = shop", "comm gives a second target"),
        ("pid = 2", "pid is set twice"),
        ("dir =", "dir needs a value"),
    ],
)
def test_a_bad_line_is_named_by_its_number(tmp_path, line, complaint):
    config = tmp_path / "agent.conf"
    config.write_text(f"pid = 2147483647\n\n{line}\n")
    said = wallprof("agent", "--config", config, status=2).stderr
    assert said.startswith(f"wallprof: {config}, line 3: {complaint}") and said.count("\n") == 1


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--listen 9747", "is not ADDRESS:PORT"),
        ("--listen 127.0.0.1:99999", "is not ADDRESS:PORT"),
        ("--listen 127.0.0.1:0 --token-file /dev/null", "holds no credentials"),
        ("--parca 127.0.0.1:7070", "is not the base URL"),
        ("--parca http://me:secret@127.0.0.1:1", "holds credentials"),
        ("--parca-tenant shop", "but no server"),
        ("--parca http://127.0.0.1:1 --parca-bearer-file /none", "cannot read the credentials"),
        ("--parca http://127.0.0.1:1 --parca-ca-file /none", "cannot read the certificates"),
        ("-- true", "starts no command"),
    ],
)
def test_bad_flags_fail_at_the_start(flags, complaint):
    result = wallprof("agent", "-p", 2147483647, *flags.split(), status=None)
    assert result.returncode and complaint in result.stderr and "secret" not in result.stderr
