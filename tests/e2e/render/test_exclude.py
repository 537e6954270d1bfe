"""--exclude keeps the names that it matches out of every output."""

import base64
import gzip
import re
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest
from harness import MS, ROOT, SECOND, Capture, wallprof
from synthetic import WAKE_THREAD, WAKE_TIMER, Synthetic

pytestmark = pytest.mark.clockless


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """front waits for a lock, whose holder waits for a thread with a name to hide."""
    path = tmp_path_factory.mktemp("exclude") / "x.wallprof"
    made = Synthetic(path, window_ns=SECOND, target="comm secretd")
    front, holder = made.thread("front"), made.thread("holder")
    made.intern("processes", pid=200, comm="secretd", executable="/opt/app")
    last = made.thread("secret-io")
    for frame, function in ("secret_plan", "secret_plan"), ("reprice", "inlined_secret"):
        made.add("lines", frame=made.frame(frame), function=function, file="vault.c", line=7)
    made.add("notes", text="secretd has no symbols")
    for _ in range(10):
        made.wait(last, 100 * MS, "seek;libc.so.6`usleep", "", "nanosleep", wake_source=WAKE_TIMER)
        callers = "reprice;secret_plan"
        made.reply(holder, 100 * MS, callers, "127.0.0.1:9", wake_source=WAKE_THREAD, waker=last)
        woken = {"wake_source": WAKE_THREAD, "waker": holder}
        woken["waker_user_stack"] = made.stack(callers)
        made.lock(front, 100 * MS, "check", "secret_lock", **woken)
    return made.finish()


def unpacked(path):
    content = path.read_bytes()
    if path.suffix == ".pprof":
        return gzip.decompress(content)
    data = re.search(rb'<script id="data"[^>]*>([^<]*)', content)
    return zlib.decompress(base64.b64decode(data[1])) if data else content


@pytest.mark.parametrize("kind", ["wall", "wakeup"])
@pytest.mark.parametrize("form", ["text", "json", "folded", "svg", "html", "pprof", "trace"])
def test_no_format_holds_an_excluded_name(capture, tmp_path, form, kind):
    out = tmp_path / f"out.{form}"
    capture.report("--format", form, "--kind", kind, "-o", out)
    assert b"secret" in unpacked(out)
    capture.report("--format", form, "--kind", kind, "-o", out, "--exclude", "secret")
    assert not re.findall(rb".{0,20}(?:secret|vault).{0,20}", unpacked(out))


@pytest.mark.parametrize("form", ["text", "json", "svg", "html"])
def test_no_diff_holds_an_excluded_name(capture, form):
    shown = wallprof("diff", capture.path, capture.path, "--format", form, "--exclude", "secret")
    assert "secret" not in shown.stdout


def test_chain_through_excluded_frames_stays_whole(capture):
    def chain(*flags):
        [lock] = [each for each in capture.json(*flags)["findings"] if each["kind"] == "lock"]
        return [(link["comm"], link["kind"], link["stack"][:2]) for link in lock["chain"]]

    assert chain() == [
        ("holder", "network", ["reprice", "secret_plan"]),
        ("secret-io", "sleep", ["seek", "usleep"]),
    ]
    assert chain("--exclude", "secret") == [
        ("holder", "network", ["reprice", "[excluded]"]),
        ("[excluded]", "sleep", ["seek", "usleep"]),
    ]
    assert "reprice > [excluded] > recv" in capture.report("--exclude", "secret")


@pytest.mark.parametrize("form", ["text", "json", "html", "trace"])
def test_no_format_holds_an_excluded_listening_address(tmp_path, form):
    capture = Capture(shutil.copy(ROOT / "tests/fixtures/format-2.wallprof", tmp_path))
    with closing(sqlite3.connect(capture.path)) as rows, rows:
        rows.execute("UPDATE services SET listen = '/run/secret-' || id")
    out = tmp_path / f"out.{form}"
    capture.report("--format", form, "-o", out)
    assert b"secret" in unpacked(out)
    capture.report("--format", form, "-o", out, "--exclude", "secret")
    assert b"secret" not in unpacked(out)
    assert "secret" not in wallprof("diff", *[capture.path] * 2, "--exclude", "secret").stdout
