"""Reads a capture's requests from its own rows, and compares them with a client's clock."""

from statistics import mean

import pytest
from harness import MS

OUTCOMES = (
    *("answered", "hung up", "unanswered", "open at start", "open at end"),
    *("handshake", "http2", "pipelined", "stream"),
)
INTERNAL, HAS_LEDGER, MULTIPLEXED, UNCONNECTED = 256, 512, 8192, 16384


def outcomes(capture, listen="%"):
    """How many of each, without the handshakes."""
    rows = capture.sql(
        "SELECT outcome, sum(count) FROM buckets JOIN services s ON s.id = service"
        " WHERE listen LIKE ? AND outcome != 5 GROUP BY 1",
        listen,
    )
    return {OUTCOMES[outcome]: count for outcome, count in rows}


def durations(capture, outcome="answered"):
    """Each request's, as the mean of its bucket."""
    query = "SELECT count, total_ns FROM buckets WHERE outcome = ? ORDER BY low_ns"
    rows = capture.sql(query, OUTCOMES.index(outcome))
    return [total / count for count, total in rows for _ in range(count)]


def mean_queued(capture):
    return capture.sql("SELECT sum(queued_ns) / sum(count) FROM buckets WHERE outcome = 0")[0][0]


def close_to(ns):
    return pytest.approx(ns, rel=0.1, abs=0.3 * MS)


def percentile(values, percent):
    return sorted(values)[(len(values) - 1) * percent // 100]


def assert_agrees(capture, latencies, percents=(50, 90)):
    seen = durations(capture)
    assert outcomes(capture) == {"answered": len(latencies)}, outcomes(capture)
    assert mean(seen) == close_to(mean(latencies)), (seen, latencies)
    for percent in percents:
        assert percentile(seen, percent) == close_to(percentile(latencies, percent))
    assert not capture.sql("SELECT cause FROM losses WHERE cause LIKE '%request%'")
