"""The score's judge fails a wrong answer."""

import pytest

from score.case import Case, Cause
from score.judge import judge

pytestmark = pytest.mark.clockless

HELD_ACROSS_CALL = Cause("lock", "reserve", behind=Cause("network", r":9000\b"))


def finding(kind, resource="", **keys):
    return {"kind": kind, "resource": resource, "severity": "major", "stack": [], **keys}


def lock(**changes):
    chain = [finding("network", "127.0.0.1:9000")]
    return finding("lock", stack=["main", "reserve"], chain=chain) | changes


def verdict(causes, *findings, **report):
    case = Case("case", "cases", None, causes, removable=True, quick=False)
    return judge(case, {"findings": list(findings), **report}, before_ns=100, after_ns=10)


def test_true_cause_is_right_only_in_first_place():
    assert verdict((HELD_ACROSS_CALL,), lock(), finding("cpu")).right
    assert not verdict((HELD_ACROSS_CALL,), finding("cpu"), lock()).right
    assert not verdict((HELD_ACROSS_CALL,)).right


@pytest.mark.parametrize("change", [
    {"kind": "deadlock"},
    {"severity": "minor"},
    {"stack": ["main"], "advice": "reserve"},
    {"chain": []},
    {"chain": [finding("network", "127.0.0.1:9001")]},
    {"chain": [finding("sleep", "127.0.0.1:9000")]},
])
def test_finding_that_is_wrong_in_one_respect_is_a_miss(change):
    assert not verdict((HELD_ACROSS_CALL,), lock(**change)).right


def test_two_faults_must_both_lead_in_either_order():
    causes = (Cause("disk"), Cause("sleep"))
    assert verdict(causes, finding("sleep"), finding("disk")).right
    assert not verdict(causes, finding("sleep"), finding("sleep"), finding("disk")).right


def test_too_few_workers_is_missed_by_a_finding_that_shows_no_queue():
    causes = (Cause("network", queued=True),)
    assert verdict(causes, finding("network", request_ns=10, queued_ns=8)).right
    assert not verdict(causes, finding("network", request_ns=10, queued_ns=2)).right


def test_any_major_finding_of_a_healthy_run_is_a_false_alarm():
    minor = finding("cpu", severity="minor")
    assert verdict((), minor).right
    assert not verdict((), minor, finding("lock")).right
    assert not verdict((), minor, requests={"causes": [finding("lock")]}).right


def test_error_of_a_prediction_is_a_share_of_the_measured_gain():
    predicted = {"mean_ns": 19}
    assert verdict((HELD_ACROSS_CALL,), lock(predicted=predicted)).error == pytest.approx(0.1)
    assert verdict((Cause("disk"),), lock(predicted=predicted)).error is None
    command = lock(predicted={"elapsed_ns": 5})
    assert verdict((HELD_ACROSS_CALL,), command, window_ns=60).error == pytest.approx(-0.1)
