"""The report command: its filters, presets, text and errors, on one real capture."""

import os
import pty
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from faults import WINDOW, plant
from harness import MS, WALLPROF, Capture, Process, Recording, wallprof


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """front waits for stock_lock, which reprice holds through a sleep in tape_seek."""
    process = plant(lambda *command: Process(command), "lock", "holder_asleep")
    try:
        path = tmp_path_factory.mktemp("report") / "asleep.wallprof"
        return Recording(path, "-p", process.pid, "-d", WINDOW).wait()
    finally:
        process.kill()


@pytest.fixture
def altered(capture, tmp_path):
    def alter(script):
        path = shutil.copy(capture.path, tmp_path / "altered.wallprof")
        with closing(sqlite3.connect(path)) as db:
            db.executescript(script)
        return Capture(path)

    return alter


def waits(report):
    return {(f["kind"], f["function"]) for f in report["findings"]}


LOCK, HOLDER = ("lock", "check_stock"), ("sleep", "tape_seek")


@pytest.mark.parametrize(
    "flags, kept, hidden",
    [
        (("--include", "nothing", "--include", "^check_st"), LOCK, HOLDER),
        (("--include", "^reprice$"), HOLDER, LOCK),
        (("--exclude", "tape_seek", "--exclude", "nothing"), LOCK, HOLDER),
        (("--thread", "fro*"), LOCK, HOLDER),
        (("--wait-kind", "sleep,disk"), HOLDER, LOCK),
        (("--min-wait", "19ms", "--wait-kind", "sleep"), HOLDER, LOCK),
    ],
)
def test_filter_hides_time_and_says_how_much(capture, flags, kept, hidden):
    report = capture.json("--idle", *flags)
    assert kept in waits(report) and hidden not in waits(report)
    shown_ns = sum(finding["ns"] for finding in report["findings"])
    hidden_ns = sum(effect["hidden_ns"] for effect in report["filters"])
    assert shown_ns + hidden_ns == sum(f["ns"] for f in capture.json("--idle")["findings"])
    assert f"{report['filters'][0]['filter']} hid " in capture.report(*flags)


def test_minimum_wait_drops_the_short_ones(capture):
    findings = capture.json("--min-wait", "10ms")["findings"]
    assert findings and all(finding["p50_ns"] >= 10 * MS for finding in findings)


def test_ranges_of_time_add_up_to_the_whole(capture):
    def lock_ns(*flags):
        return capture.json("--wait-kind", "lock", "--thread", "front", *flags)["findings"][0]["ns"]

    parts = lock_ns("--until", "0.3"), lock_ns("--since", "300ms")
    assert parts[0] <= 305 * MS
    assert sum(parts) == pytest.approx(lock_ns(), abs=10)


def test_hidden_holder_still_ends_the_chain(capture):
    assert capture.json("--thread", "front")["findings"][0]["chain"][0]["function"] == "tape_seek"


def test_kind_offcpu_leaves_only_blocked_time(capture):
    kinds = {finding["kind"] for finding in capture.json("--kind", "offcpu")["findings"]}
    assert kinds >= {"lock", "sleep"} and not kinds & {"cpu", "runqueue"}


def test_preset_of_a_user_marks_waits_idle_but_cannot_hide_a_lock(capture, tmp_path):
    path = tmp_path / "shop.preset"
    path.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\nidle tape_*, check_stock\r\n")
    report = capture.json("--preset", path)
    assert LOCK in waits(report) and HOLDER not in waits(report)
    assert report["preset_idle_ns"][str(path)] > 0


def test_preset_in_the_users_folder_applies_where_it_is_detected(capture, tmp_path, monkeypatch):
    folder = tmp_path / "wallprof/presets"
    folder.mkdir(parents=True)
    (folder / "shop.preset").write_text("detect lock_fau*\ndisk tape_seek = the tape; rewind it\n")
    (folder / "other.preset").write_text("detect elsewhere\nidle *\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    report = capture.json()
    [tape] = [finding for finding in report["findings"] if finding["kind"] == "disk"]
    assert (report["presets"], tape["resource"]) == (["shop"], "the tape")
    assert capture.json("--preset", "none")["presets"] == []
    assert capture.json("--preset", "jvm")["presets"] == ["jvm"]


@pytest.mark.parametrize(
    "flags, says",
    [
        (("--format", "xml"), "unknown format 'xml'"),
        (("--kind", "lock"), "--wait-kind"),
        (("--wait-kind", "lock,nap"), "unknown kind 'nap'"),
        (("--include", "("), "--include '('"),
        (("--preset", "cobol"), "postgres"),
        (("--since", "2", "--until", "1"), "empty"),
        (("--since", "1h"), "past the end"),
        (("--min-wait", "5"), "with a unit"),
        (("another.wallprof",), "one capture file"),
    ],
)
def test_bad_option_gets_one_line_and_spares_the_output(capture, tmp_path, flags, says):
    earlier = tmp_path / "report.txt"
    earlier.write_text("earlier")
    message = wallprof("report", capture.path, "-o", earlier, *flags, status=2).stderr
    assert says in message and message.count("\n") == 1
    assert earlier.read_text() == "earlier"


def test_bad_preset_is_refused_by_its_line(capture, tmp_path):
    (tmp_path / "bad.preset").write_text("idle a\n\nidel b\n")
    result = wallprof("report", capture.path, "--preset", tmp_path / "bad.preset", status=1)
    assert "line 3: unknown rule 'idel'" in result.stderr


def test_report_does_not_overwrite_its_capture(capture):
    assert "overwrite" in wallprof("report", capture.path, "-o", capture.path, status=2).stderr
    assert capture.json()["findings"]


def test_hostile_names_stay_text(altered):
    hostile = "CAST(x'1b5b324a0aff' AS TEXT)"
    capture = altered(
        f"UPDATE threads SET comm = {hostile}; UPDATE resources SET name = {hostile};"
        f"UPDATE frames SET name = {hostile} WHERE name = 'check_stock'"
    )
    escaped = r"\x1b[2J\x0a\xff"
    first = capture.json()["findings"][0]
    assert (first["resource"], first["function"], first["comm"]) == (escaped,) * 3
    assert f"lock {escaped}" in capture.report() and "\x1b" not in capture.report()


def test_text_tells_of_losses_notes_thresholds_and_an_incomplete_capture(altered):
    capture = altered(
        "UPDATE infos SET complete = 0; INSERT INTO notes (text) VALUES ('mind the gap');"
        "DELETE FROM losses; INSERT INTO losses (time_ns, cause, events, lost_ns, cure) "
        "VALUES (0, 'a full ring', 3, 1e9, 'enlarge it'), (1, 'a full ring', 4, 1e9, 'enlarge it');"
        "INSERT INTO thresholds (time_ns, threshold_ns, cpu_period_ns) VALUES (1, 64e6, 0)"
    )
    text = capture.report()
    assert text.startswith("This capture is incomplete")
    assert "Lost: 7 events, 2.00 thread-seconds: a full ring; enlarge it." in text
    assert "Note: mind the gap" in text and "Every wait of 64 ms or more" in text
    assert capture.json()["lost"]["events"] == 7


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_colour_is_for_terminals_that_want_it(capture, no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    command = [WALLPROF, "report", capture.path, "--top", "1"]
    with open(ours, "rb", 0) as screen, open(theirs, "wb", 0) as terminal:
        subprocess.run(command, stdout=terminal, env=environment, check=True)
        assert (b"\x1b[" in screen.readline()) == coloured
