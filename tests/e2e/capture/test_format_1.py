"""
Every later version must open tests/fixtures/format-1.wallprof, and find the same in it.

It is 0.6 s of examples/shop, recorded with `--no-follow --request handle_order`. Never make it
again: a new format gets a fixture of its own.
"""

import json
import shutil

import pytest
from export_readers import totals_ns
from harness import MS, ROOT, Capture, wallprof
from recorder_checks import STATES, info, ledgers
from report_page import ReportPage

pytestmark = pytest.mark.clockless

# Sums over the file's own rows.
EVENTS_NS = 20_407_655_349
LEDGER_NS = (42_284_162, 368_010_313, 0, 19_989_705_525)
STOCK_LOCK_NS = 949_272_594


@pytest.fixture
def old(tmp_path):
    return Capture(shutil.copy(ROOT / "tests/fixtures/format-1.wallprof", tmp_path))


def test_the_fixture_is_of_format_1_and_reading_leaves_it_alone(old):
    before = old.path.read_bytes()
    assert old.sql("PRAGMA user_version")[0][0] == 1 and info(old)["complete"]
    assert "158 requests (handle_order)" in old.report()
    assert old.path.read_bytes() == before


def test_its_ledgers_requests_and_diagnosis_are_whole(old):
    report, threads = old.json(), ledgers(old)
    first = report["findings"][0]

    assert (report["window_ns"], len(threads)) == (600 * MS, 34)
    assert tuple(sum(thread[state] for thread in threads) for state in STATES) == LEDGER_NS
    assert (report["requests"]["count"], report["requests"]["max_ns"]) == (158, 64_895_087)
    assert (first["resource"], first["function"]) == ("stock_lock", "check_stock")
    assert first["ns"] == STOCK_LOCK_NS
    assert first["chain"][0]["comm"] == "reprice"


def test_every_export_has_its_total(old, tmp_path):
    totals = totals_ns(old, tmp_path, "--idle")
    assert totals == dict.fromkeys(totals, pytest.approx(EVENTS_NS, rel=1e-5))


def test_the_page_has_its_total(old, page):
    assert ReportPage(page, old, "--wait-kind", "lock").total("offcpu") == STOCK_LOCK_NS


def test_diff_and_locks_read_it(old):
    rows = json.loads(wallprof("diff", old.path, old.path, "--format", "json").stdout)["findings"]
    assert STOCK_LOCK_NS in [row["before_ns"] for row in rows]
    assert "stock_lock" in wallprof("locks", old.path).stdout
