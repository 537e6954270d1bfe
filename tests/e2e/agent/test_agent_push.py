"""Pushing, to mocks that are well, unwell and dead."""

import base64
import socket

import pytest
from export_readers import Pprof
from harness import SECOND, time_under, workload
from push_mocks import PARCA_PAGE, Mock, accept, exhausted
from servers import output_of

TYPES = {
    "pyroscope": (
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
        "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds",
        "wall:wall:nanoseconds:wall:nanoseconds",
    ),
    "parca": (
        "parca_agent:samples:count:cpu:nanoseconds",
        "parca_agent:wallclock:nanoseconds:samples:count",
        "fgprof:time:nanoseconds:wallclock:nanoseconds",
    ),
}

pytestmark = pytest.mark.patient


def outcome(name, at_least=1):
    return lambda metrics: metrics.total("wallprof_push_profiles_total", outcome=name) >= at_least


@pytest.mark.parametrize("server", TYPES)
def test_stopping_flushes_profiles_that_the_server_would_store(
    spawn, agent, contended, tmp_path, server
):
    spinner = spawn(workload("agent_load"), "compute").ready()
    with Mock(200) as mock:
        targets = f"{contended.pid},{spinner.pid}"
        running = agent("-p", targets, f"--{server}", f"{mock.url}/", "--interval", 60, "--node=n7")
        running.fetch("/debug/pprof/wall?seconds=1")
        assert not mock.pushes
        running.stop()
    stored = {}
    for push in mock.pushes:
        kind, labels, profile = accept(server, push, tmp_path)
        assert labels["node"] == "n7" and (kind, labels["comm"]) not in stored
        stored[kind, labels["comm"]] = profile
    cpu, offcpu, wall = TYPES[server]

    assert {kind for kind, _ in stored} == {cpu, offcpu, wall}
    assert time_under(stored[cpu, "agent_load"].stacks(), "compute") > 0
    assert time_under(stored[offcpu, "lock_faults"].stacks(), "check_stock") > 0.5 * SECOND
    whole = stored[wall, "lock_faults"]
    assert sum(whole.stacks().values()) == pytest.approx(3 * whole.message.duration_nanos, rel=0.05)


def test_tls_is_verified_and_credentials_come_from_files(agent, contended, tmp_path):
    pem, basic, bearer = tmp_path / "server.pem", tmp_path / "basic", tmp_path / "bearer"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    pem.write_text(output_of([*request.split(), *names, "-keyout", "-"]))
    basic.write_text("me:pass word\n")
    bearer.write_text("first\n")
    with Mock(200, certificate=pem) as pyroscope, Mock(200, certificate=pem) as parca:
        by_name = parca.url.replace("127.0.0.1", "localhost")
        doubter = agent(
            *("-p", contended.pid, "--pyroscope", pyroscope.url),
            *("--parca", by_name, "--parca-ca-file", pem),
        )
        doubter.await_message("cannot push to pyroscope: SSL certificate problem")
        doubter.await_message("cannot push to parca: SSL: ")
        doubter.stop()
        assert not pyroscope.pushes and not parca.pushes

        running = agent(
            *("-p", contended.pid, "--pyroscope", pyroscope.url, "--pyroscope-ca-file", pem),
            *("--pyroscope-basic-file", basic, "--pyroscope-tenant", "shop"),
            *("--parca", parca.url, "--parca-ca-file", pem, "--parca-bearer-file", bearer),
        )
        running.metrics_when(lambda _: pyroscope.pushes and parca.pushes)
        bearer.write_text("second\n")
        running.metrics_when(lambda _: parca.pushes[-1].headers["Authorization"] == "Bearer second")

    headers = pyroscope.pushes[0].headers
    assert headers["Authorization"] == f"Basic {base64.b64encode(b'me:pass word').decode()}"
    assert headers["X-Scope-OrgID"] == "shop" and "X-Scope-OrgID" not in parca.pushes[0].headers
    assert parca.pushes[0].headers["Authorization"] == "Bearer first"


def test_only_what_may_pass_is_retried_and_retry_after_is_obeyed(agent, contended):
    with Mock(400, 307, 429, 500, "slow", 200) as mock:
        running = agent("-p", contended.pid, "--pyroscope", mock.url)
        metrics = running.metrics_when(outcome("sent", 2))
    bad, moved, limited, failed, slow, *later = mock.pushes

    assert limited.body == failed.body == slow.body
    assert len({push.body for push in (bad, moved, slow, *later)}) == 3 + len(later)
    assert failed.time - limited.time >= 1
    assert metrics.total("wallprof_push_profiles_total", outcome="rejected") == 2
    assert metrics.total("wallprof_push_retries_total") == 2
    assert running.messages().count("cannot push to pyroscope: status 400: {}") == 1


def test_dead_servers_cost_bounded_retries_and_memory_and_never_stall_recording(agent, contended):
    with Mock("never") as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        running = agent(
            *("-p", contended.pid, "--push-queue", "8K", "--push-timeout", 300),
            *("--pyroscope", silent.url, "--parca", f"http://127.0.0.1:{closed.getsockname()[1]}"),
        )
        metrics = running.metrics_when(outcome("failed"))
        assert running.settled().total("wallprof_lost_windows_total") == 0
        assert len(silent.pushes) == 1
        running.stop()

    assert "stopped before pyroscope took the last profiles" in running.messages()
    assert "cannot push to pyroscope" not in running.messages()
    assert 4 <= metrics.total("wallprof_push_retries_total", server="parca") < 8
    for server in TYPES:
        assert metrics.total("wallprof_push_profiles_total", server=server, outcome="discarded")
        assert metrics.total("wallprof_push_queue_bytes", server=server) < 24 << 10


def test_a_slow_server_that_is_well_gets_eight_requests_at_once(agent, contended):
    with Mock(200, "never") as mock:
        running = agent(
            *("-p", contended.pid, "--interval", 0.1, "--parca", mock.url, "--push-timeout", 300)
        )
        running.metrics_when(lambda _: len(mock.pushes) >= 1 + 8)
        running.settled()
        running.settled()
        assert len({push.body for push in mock.pushes}) == len(mock.pushes) == 1 + 8


def test_an_attempt_that_times_out_is_made_again(agent, contended):
    with Mock("never", 200) as mock:
        running = agent("-p", contended.pid, "--parca", mock.url, "--push-timeout", 0.5)
        running.metrics_when(outcome("sent"))
    assert mock.pushes[0].body == mock.pushes[1].body


def test_a_web_page_with_status_200_is_no_receipt(agent, contended):
    with Mock(PARCA_PAGE) as mock:
        running = agent("-p", contended.pid, "--parca", f"{mock.url}/wrong")
        metrics = running.metrics_when(lambda _: len(mock.pushes) >= 3)

    assert not outcome("sent")(metrics) and outcome("rejected", 2)(metrics)
    assert running.messages().count("from a web page and not the API; hint:") == 1


@pytest.mark.parametrize(
    "message",
    [
        "Maximum active series limit exceeded (5000/5000)",
        "limit of 1.0 GiB/day reached, next reset at 2030-01-01T00:00:00Z",
    ],
)
def test_a_profile_over_a_quota_is_dropped_counted_and_said_once(agent, contended, message):
    with Mock(*[exhausted(message), 200] * 4) as mock:
        running = agent("-p", contended.pid, "--pyroscope", mock.url)
        running.metrics_when(outcome("sent", 12))
        metrics = running.metrics_when(outcome("rejected", 4))

    assert metrics.total("wallprof_push_retries_total") == 0
    assert metrics.total("wallprof_push_profiles_total", outcome="rejected") == 4
    assert running.messages().count(message) == 1


def test_parca_gets_kind_and_thread_as_frames_as_it_drops_sample_labels(agent, contended, tmp_path):
    with Mock(200) as mock:
        running = agent("-p", contended.pid, "--parca", mock.url, "--interval", 60)
        (tmp_path / "scraped").write_bytes(running.fetch("/debug/pprof/wall?seconds=1&types=parca"))
        running.stop()
    pushed = [accept("parca", push, tmp_path)[2] for push in mock.pushes]

    assert pushed
    for profile in (Pprof(tmp_path / "scraped"), *pushed):
        labels = [profile.labels(sample) for sample in profile.message["sample"]]
        roots = {(f"[kind {each['kind']}]", f"[thread {each.get('thread')}]") for each in labels}
        assert {tuple(stack[:2]) for stack in profile.stacks()} == roots
