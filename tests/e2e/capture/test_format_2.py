"""
Every later version must open tests/fixtures/format-2.wallprof, and find the same in it.

It is 24 requests through nginx to a gunicorn that sleeps, recorded with `--no-follow --routes`.
Never make it again: a new format gets a fixture of its own.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest
from harness import ROOT, Capture, wallprof

pytestmark = pytest.mark.clockless


@pytest.fixture
def old(tmp_path):
    return Capture(shutil.copy(ROOT / "tests/fixtures/format-2.wallprof", tmp_path))


def test_the_fixture_is_of_format_2_and_reading_leaves_it_alone(old):
    before = old.path.read_bytes()
    assert old.sql("PRAGMA user_version")[0][0] == 2
    assert old.json()["window_ns"] == 659_032_272
    assert old.path.read_bytes() == before


def test_the_report_has_the_figures_that_the_kernel_counted(old):
    report = old.json()
    used = [service for service in report["services"] if service["requests"]["count"]]
    services = {service["comm"]: service["requests"] for service in used}
    front, back = services["nginx"], services["gunicorn"]

    assert (report["requests"]["count"], front["count"], back["count"]) == (24, 24, 24)
    assert front["mean_ns"] == pytest.approx(2_412_723_229 / 24, abs=1)
    assert back["mean_ns"] == pytest.approx(2_353_375_264 / 24, abs=1)
    assert back["queued_ns"] == pytest.approx(1_716_838_877 / 24, abs=1)


def test_a_request_that_is_read_after_its_end_is_damage(old):
    with closing(sqlite3.connect(old.path)) as db, db:
        db.execute("UPDATE socket_requests SET read_ns = duration_ns + 1 WHERE id = 48")
    assert "damaged" in wallprof("report", old.path, status=1).stderr
