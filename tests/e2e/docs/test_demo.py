"""The demo explains its service's requests with no flag."""

import os
import re

from harness import ROOT, WALLPROF
from servers import output_of


def test_the_demo_leads_with_the_lock_that_requests_wait_for_and_its_line():
    command = ["nice", "-n", "-15", ROOT / "examples/shop/demo", 1]
    report = output_of(command, env=os.environ | {"WALLPROF": str(WALLPROF)})

    assert re.match(r"shop \(pid \d+\) on shop.sock, \d+ requests: p50", report)
    assert re.search(r"%  lock stock_lock in check_stock \(shop.c:\d+\)", report)
    assert re.search(r"held by reprice.*fetch_price.*pricer.*tape_seek", report, re.S)
