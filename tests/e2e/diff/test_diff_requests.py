"""`wallprof diff` compares each service by request."""

import json
import re
import shutil

import pytest
from diff_captures import plain_services, queueing_service
from harness import MS, ROOT, Capture, wallprof
from pytest import approx

pytestmark = pytest.mark.clockless

GREY = "#e8e8ea"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    options = {
        "one": {},
        "again": {"seed": 1, "listen": "127.0.0.1:8001"},
        "slower": {"reply_ms": 62},
        "twelve": {"workers": 12},
        "audited": {"workers": 12, "audit_from": 1000 * MS},
        "lighter": {"workers": 12, "clients": 4},
    }
    made = {name: queueing_service(folder / name, **own) for name, own in options.items()}
    for name in ("format-1", "format-2"):
        made[name] = Capture(shutil.copy(ROOT / f"tests/fixtures/{name}.wallprof", folder))
    return made


@pytest.fixture
def diff(runs):
    def run(before, after, *args, **options):
        return wallprof("diff", runs[before].path, runs[after].path, *args, **options).stdout

    return run


def test_more_workers_read_as_faster_requests_and_not_as_more_waiting(diff):
    text = diff("one", "twelve", "--fail-above", 10)
    assert re.search(r"Requests got 12 times faster on average: from 3\d\d ms to 31", text)
    assert re.search(r"\nshrank +3\d\d ms +31.* network .*10.0.0.7:5432 in ask", text)
    assert "\nmore work " in text and "grew" not in text
    page = diff("one", "twelve", "--format", "html")
    assert re.search("<h1[^>]*>Requests got 12 times faster", page) and 'class="grew"' not in page
    graph = diff("one", "twelve", "--format", "svg")
    assert "Requests got 12 times faster" in graph
    assert set(re.findall(r'data-name.*?fill="(#\w+)"', graph, re.DOTALL)) == {GREY}


def test_more_clients_at_the_same_latency_pass_the_gate(diff):
    assert "Requests did not change" in diff("lighter", "twelve", "--fail-above", 10)


def test_a_slower_backend_fails_the_gate_though_thread_time_is_the_same(diff):
    found = json.loads(diff("one", "slower", "--format", "json", "--fail-above", 10, status=1))
    requests = found["services"][0]["requests"]
    cause = requests["causes"][0]

    assert [row["change"] for row in found["findings"] if row["kind"] == "network"] == ["same"]
    assert requests["mean"]["regression"] and requests["percentiles"]["p50"]["change"] == "grew"
    assert (cause["change"], cause["function"]) == ("grew", "ask")
    assert (cause["before_ns"], cause["after_ns"]) == approx((360 * MS, 695 * MS), rel=0.05)
    assert "the mean of app on 127.0.0.1" in diff("one", "slower", "--fail-above", 10, status=1)
    diff("one", "slower", "--fail-above", 10, "--wait-kind", "lock")


def test_a_cause_that_began_in_mid_capture_is_as_sure_as_the_mean(diff):
    text = diff("twelve", "audited")
    assert "times slower on average" in text
    assert re.search(r"request:\nnew .* network .*10.0.0.9:80 in audit", text)


def test_a_service_is_the_same_on_another_port(diff):
    (service,) = json.loads(diff("one", "again", "--format", "json"))["services"]
    requests = service["requests"]
    figures = [requests["mean"], *requests["percentiles"].values(), *requests["causes"]]

    assert service["after"]["listen"] == "127.0.0.1:8001"
    assert {figure["change"] for figure in figures} == {"same"}


def test_a_p99_that_one_burst_raised_is_unclear_and_not_the_same(tmp_path):
    calm = plain_services(tmp_path / "calm", {1: [25] * 400}).path
    burst = plain_services(tmp_path / "burst", {1: [25] * 200 + [621] * 6 + [25] * 194}).path
    text = wallprof("diff", calm, burst, "--fail-above", 10).stdout
    (service,) = json.loads(wallprof("diff", calm, burst, "--format", "json").stdout)["services"]
    p99 = service["requests"]["percentiles"]["p99"]

    assert re.search(r"\np50 +25 ms +25 ms +same (?s:.*)\np99 +25 ms +621 ms +unclear ", text)
    assert "at p99 they are too few or too uneven to tell" in text and "latency is unclear" in text
    assert (p99["change"], p99["unclear"]) == ("same", True)


def test_containers_with_one_program_and_address_are_not_mixed_up(tmp_path):
    before = plain_services(tmp_path / "before", {1: [1] * 200, 2: [20] * 5})
    after = plain_services(tmp_path / "after", {1: [1] * 5, 2: [20] * 200})
    found = json.loads(wallprof("diff", before.path, after.path, "--format", "json").stdout)
    pairs = {(service["before"]["pid"], service["after"]["pid"]) for service in found["services"]}

    assert pairs == {(100, 100), (200, 200)}


def test_each_service_is_compared_with_itself(diff):
    services = json.loads(diff("format-2", "format-2", "--format", "json"))["services"]
    assert [service["before"]["comm"] for service in services] == ["nginx", "gunicorn"]
    assert all(service["before"] == service["after"] for service in services)


def test_requests_of_a_format_1_capture_are_not_measured(diff):
    (service,) = json.loads(diff("format-1", "one", "--format", "json"))["services"]
    assert set(service["requests"]["before"].values()) == {None}
    assert {cause["change"] for cause in service["requests"]["causes"]} == {"not measured"}
    assert re.search(r"\nrequests +not measured +\d+\n", diff("format-1", "one"))


def test_the_graph_of_request_time_is_for_one_request(diff):
    graph = diff("one", "twelve", "--kind", "request", "--format", "svg")
    assert re.search(r"\[queued\].*before 3\d\d ms, after 0, -100%", graph)
    assert re.search(r"ask.*before 3\d\d ms, after 31", graph)
    assert "blocked" not in diff("one", "twelve", "--kind", "request")
