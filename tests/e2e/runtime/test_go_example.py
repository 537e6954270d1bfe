"""The Go service of examples/catalog, under load."""

import json
import re
import tempfile
from urllib.request import ProxyHandler, build_opener

import pytest
from harness import ROOT, SECOND, wallprof
from servers import output_of
from toolchains import DEBIAN_GO, NEWEST_GO, go_build

# A first build compiles Go's library.
pytestmark = pytest.mark.timeout(600)


def mutex_wait_in_block_profile(address):
    with build_opener(ProxyHandler({})).open(f"http://{address}/block?debug=1") as reply:
        text = reply.read().decode()
    cycles_per_second = int(re.search(r"cycles/second=(\d+)", text)[1])
    entries = re.findall(r"^(\d+) \d+ @.*\n((?:#.*\n)+)", text, re.MULTILINE)
    cycles = sum(int(n) for n, stack in entries if "Lock" in stack and "cachedPrice" in stack)
    return cycles * SECOND / cycles_per_second


@pytest.fixture
def under_load(spawn, record):
    """Returns the capture, and Go's own figure for the time spent waiting for the cache."""

    def run(program, seconds, *options):
        server = spawn(program, "-blockprofile", "-log", f"{folder}/audit.log", *options)
        address = server.popen.stdout.readline().strip()
        recording = record("-p", server.pid)
        output_of([program, "-load", address, "-for", f"{seconds}s"])
        return recording.stop(), mutex_wait_in_block_profile(address)

    # /tmp may be in memory, where a sync waits for nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield run


def finding_under(findings, handler, kind):
    return next(found for found in findings if handler in found["stack"] and found["kind"] == kind)


@pytest.mark.parametrize("version, style", [(DEBIAN_GO, "plain"), (NEWEST_GO, "stripped")])
def test_the_report_names_all_three_faults_and_diff_shows_the_cure(under_load, version, style):
    program = go_build(ROOT / "examples/catalog", version, style)
    before, profiled_ns = under_load(program, 3)
    findings = [found for found in before.json()["findings"] if not found["maybe_idle"]]

    cache = finding_under(findings, "main.handlePrice", "lock")
    assert cache["ns"] == pytest.approx(profiled_ns, rel=0.1)
    assert cache["resource"].startswith("main.priceCache" if style == "plain" else "0x")
    assert cache["chain"][0]["function"] == "main.fetchPrice"
    pool = finding_under(findings, "main.handleOrder", "lock")
    assert pool["resource"] == "database/sql connection pool"
    log = finding_under(findings, "main.handleView", "disk")
    assert log["resource"].endswith("/audit.log")
    # Connections between requests are idle.
    assert ("network", "read") not in {(found["kind"], found["operation"]) for found in findings}
    text = before.report("--top", 30)
    assert "goroutine-seconds" in text
    assert all(f"main.handle{route} > " in text for route in ("Price", "Order", "View"))

    after, _ = under_load(program, 1, "-shards", 64)
    diff = json.loads(wallprof("diff", before.path, after.path, "--format", "json").stdout)
    assert finding_under(diff["findings"], "main.handlePrice", "lock")["change"] == "gone"
