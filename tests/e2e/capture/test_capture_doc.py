"""docs/reference/capture.md describes the file that the recorder really writes."""

import re

import pytest
from harness import ROOT, Capture, wallprof

PAGE = (ROOT / "docs/reference/capture.md").read_text()

pytestmark = pytest.mark.patient


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("doc") / "sleep.wallprof"
    wallprof("record", "-o", path, "--", "sleep", "0.5")
    return Capture(path)


def test_every_table_and_column_is_described(capture):
    names = capture.sql(
        "SELECT t.name, c.name FROM sqlite_schema t JOIN pragma_table_info(t.name) c"
    )
    assert names
    assert {name for row in names for name in row if f"`{name}`" not in PAGE} == set()


def test_the_example_queries_work(capture):
    resources, stack = (capture.sql(sql) for sql in re.findall(r"```sql\n(.*?)```", PAGE, re.S))
    assert "clock_nanosleep" in {row["call"] for row in resources}
    assert len(stack) > 1
