"""Requests in the HTML report and the trace, from a capture of nginx in front of gunicorn."""

import shutil
from collections import defaultdict

import pytest
from diff_captures import queueing_service
from export_readers import trace_events
from harness import ROOT, Capture, wallprof
from pytest import approx
from report_page import ReportPage
from selenium.webdriver import Keys
from synthetic import HOSTILE

pytestmark = pytest.mark.clockless


@pytest.fixture
def proxied(tmp_path):
    return Capture(shutil.copy(ROOT / "tests/fixtures/format-2.wallprof", tmp_path))


def test_the_page_leads_with_each_socket_and_its_causes(page, proxied):
    report = ReportPage(page, proxied)
    titles = report.texts("main h2")

    assert [title.split()[0] for title in titles[:3]] == ["nginx", "gunicorn", "Request"]
    assert report.texts("#requests [data-figure] strong")[:2] == ["24", "101 ms"]
    assert "sleep" in report.texts("#requests .average summary")[0]
    assert "queued behind others" in report.text("#requests .average details[open]")
    assert "p99 and above" in report.text("#requests .slow h3")


def test_one_click_opens_a_waterfall_across_processes_with_its_stacks(each_page, proxied):
    report = ReportPage(each_page, proxied)
    assert report.texts(".step-row") == []
    report.click("#requests .slow-request")

    assert set(report.texts("#requests .step-row .who")) >= {"nginx", "gunicorn"}
    assert "app" in report.texts("#requests .step-row[open] .frame")
    report.click("#requests .step-row:not([open]) summary")
    assert len(report.texts("#requests .step-row[open]")) == 2
    report.click("#requests .slow-request")
    assert report.texts(".step-row") == []


def test_a_waterfall_opens_by_keyboard_and_fits_a_phone(page, proxied):
    report = ReportPage(page, proxied, width=375, dark=True)
    report.keys(Keys.TAB, Keys.ENTER, into="#requests .slow-request")

    assert report.has_focus(".slow-request:nth-of-type(2)[aria-expanded=true]")
    assert report.texts("#requests .step-row")
    assert page.run("return document.documentElement.scrollWidth") <= 375


def test_the_graph_of_request_time_has_the_time_of_the_export(page, proxied):
    report = ReportPage(page, proxied)
    assert report.total("request") == approx(2_412_723_229, rel=0.001)
    report.keys("f")
    report.type("exclude", "app")
    assert report.total("request") < 2_412_723_229 / 4


def test_a_hostile_address_stays_text(page, tmp_path):
    name = next(name for name in HOSTILE if b"script" in name)
    report = ReportPage(page, queueing_service(tmp_path / "x.wallprof", listen=name))
    assert report.text("#requests h2") == f"app on {HOSTILE[name]}"


def spans_of(events, category):
    """Each as (depth, its first event, its length), after checking that they nest."""
    open_spans, spans, latest = defaultdict(list), [], {}
    for event in (each for each in events if each["cat"] == category):
        key = event["pid"], event["id2"]["local"]
        assert event["ts"] >= latest.get(key, 0)
        latest[key] = event["ts"]
        if event["ph"] == "b":
            open_spans[key].append(event)
            continue
        begun = open_spans[key].pop()
        assert begun["name"] == event["name"]
        spans.append((len(open_spans[key]), begun, event["ts"] - begun["ts"]))
    assert not any(open_spans.values())
    return spans


def test_the_trace_has_requests_with_their_causes_and_calls(proxied):
    events = trace_events(proxied)
    spans = spans_of(events, "step")
    requests_us = [us for _, _, us in spans_of(events, "request")]
    causes_us = sum(us for _, begun, us in spans if begun["args"].get("cause"))

    assert len(requests_us) == 48 and len(spans_of(events, "call")) == 24
    assert sum(requests_us) * 1000 == approx(2_412_723_229 + 2_353_375_264, rel=0.001)
    assert causes_us == approx(sum(requests_us), rel=0.05)
    assert any(depth > 0 and "app" in begun["args"].get("stack", "") for depth, begun, _ in spans)


def test_kind_request_narrows_a_trace_and_is_refused_by_the_reports(proxied):
    events = trace_events(proxied, "--kind", "request")
    assert {event["cat"] for event in events} == {"request", "step", "call", "__metadata"}
    for name in ("text", "json", "html"):
        refusal = wallprof("report", proxied.path, "--kind", "request", "--format", name, status=2)
        assert "always has the requests" in refusal.stderr
