"""The exports in speedscope itself, loaded as its command line loads a file."""

import base64
import json
import re

import pytest
from harness import MS, ROOT
from synthetic import Synthetic

pytestmark = pytest.mark.clockless

PAGE = ROOT / "node_modules/speedscope/dist/release/index.html"


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    made = Synthetic(tmp_path_factory.mktemp("speedscope") / "x.wallprof")
    front = made.thread("front")
    made.lock(front, 3000 * MS, "main;check_stock", "stock_lock")
    made.fsync(front, 1000 * MS, "main;save", "/var/log/shop.log")
    return made.finish()


def totals_shown(chromium, path):
    """The total of each row of the sandwich view, by its name."""
    script = path.with_name("load.js")
    arguments = map(json.dumps, (path.name, base64.b64encode(path.read_bytes()).decode()))
    script.write_text(f"speedscope.loadFileFromBase64({', '.join(arguments)})")
    chromium.driver.get("about:blank")
    chromium.emulate(800, 700, dark=False)
    chromium.driver.get(f"{PAGE.as_uri()}#localProfilePath={script}&view=sandwich")
    row = re.compile(r"^(\S+) \(.*%\)\n\S+ \(.*%\)\n(.*)$", re.MULTILINE)
    rows = chromium.until(lambda: row.findall(chromium.find("body").text))
    # Without a GPU, the browser has something to say of WebGL.
    assert [line for line in chromium.drain_logs()[0] if "WebGL" not in line] == []
    # It takes the arguments of a slice for a part of its name.
    return {name.split(' {"')[0]: total for total, name in rows}


@pytest.mark.parametrize(
    "name, wanted",
    [
        ("x.folded", {"main": "4,000,000", "check_stock": "3,000,000", "save": "1,000,000"}),
        ("x.pb.gz", {"main": "4.00s", "check_stock": "3.00s", "save": "1.00s"}),
        ("x.trace.json", {"lock stock_lock": "3.00s", "disk /var/log/shop.log": "1.00s"}),
    ],
)
def test_speedscope_shows_the_names_and_times(chromium, capture, tmp_path, name, wanted):
    capture.report("-o", tmp_path / name)
    shown = totals_shown(chromium, tmp_path / name)
    assert {name: shown.get(name) for name in wanted} == wanted, shown
