"""`wallprof flame` on folded files as people really save them."""

import gzip
import subprocess

import pytest
from export_readers import flamegraph_pl_total, svg_frames, svg_text
from harness import TIMEOUT, WALLPROF, wallprof

pytestmark = pytest.mark.clockless

CLEAN = "app;main;read 30\napp;main;worker 7;größe 50\napp;main 15\n#1;tick 5\n"

SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "joined boms": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(True)),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank lines": ("\n \n" + CLEAN.replace("\n", "\n\n\t\n")).encode(),
    "trailing space": CLEAN.replace("\n", " \t \n").encode(),
    "indented": ("  " + CLEAN.replace("\n", "\n  ")).encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "dos end of file": CLEAN.encode() + b"\x1a",
    "tab before count": CLEAN.replace(" 30", "\t30").replace(" 15", "   15").encode(),
    "comments": ("# made on day 12\n" + CLEAN + "#\n").encode(),
    "other order": "".join(reversed(CLEAN.splitlines(True))).encode(),
    "repeated stack": CLEAN.replace("read 30", "read 10\napp;main;read 20").encode(),
    "fractions": CLEAN.replace("read 30", "read 29.5\napp;main;read .5").encode(),
    "exponent": CLEAN.replace(" 50", " 5e+01").encode(),
    "zero count": (CLEAN + "never;ran 0\nnor;this 1e-320\n").encode(),
    "empty frames": CLEAN.replace("main 15", "main; 15").replace("#1;", "#1;;").encode(),
}


def flame(data, *args, status=0):
    data = data.encode() if isinstance(data, str) else data
    result = wallprof("flame", "-", *args, input=data, text=False, status=status)
    return (result.stderr if status else result.stdout).decode()


def weights(svg):
    return {";".join(path): frame.weight for path, frame in svg_frames(svg).items()}


def test_the_graph_holds_each_stack_and_agrees_with_flamegraph_pl():
    assert weights(flame(CLEAN)) == {
        "": flamegraph_pl_total(CLEAN),
        "#1": 5,
        "#1;tick": 5,
        "app": 95,
        "app;main": 95,
        "app;main;read": 30,
        "app;main;worker 7": 50,
        "app;main;worker 7;größe": 50,
    }


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_graph(form):
    assert flame(SAVED[form]) == flame(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_characters_and_line_ends_may_straddle_the_chunks_of_a_large_file(encoding):
    # Lines of an odd length, in bytes and in UTF-16 units, meet the chunks' ends at every offset.
    data = ("m;\U0001f525ab 1\r\n" * 150_001).encode(encoding)
    assert weights(flame(data))["m;\U0001f525ab"] == 150_001
    assert "line 150002:" in flame(data + "x".encode(encoding)[-2:], status=1)


def test_the_last_field_is_the_count_and_shares_sum_to_the_whole():
    frames = svg_frames(flame("pool;thread 1 0.25\npool;thread 2 1234.5\n 0.25\n"))
    assert frames["pool", "thread 1"].tooltip == "thread 1 (0.25 samples, 0.02%)"
    assert frames["pool", "thread 2"].tooltip == "thread 2 (1,234.5 samples, 99.96%)"
    assert frames[()].tooltip == "all (1,235 samples, 100.00%)"


@pytest.mark.parametrize(
    "line",
    ["a;b", "a;b x", "a;b -3", "a;b 1,234", "a;b nan", "a;b 1e999", "a;b 0x10", "42", "a 1.2.3"],
)
def test_a_bad_line_is_named_by_number_and_an_earlier_graph_survives(line, tmp_path):
    out = tmp_path / "out.svg"
    out.write_text("earlier")
    message = flame(f"a;b 1\r\n\r\n{line}\r\na;c 2\r\n", "-o", out, status=1)
    assert "line 3:" in message and "hint:" in message and message.count("\n") == 1
    assert out.read_text() == "earlier"


def test_bad_lines_are_skipped_on_request_with_a_warning():
    result = wallprof("flame", "--skip-bad-lines", input="a 1\nTracing...\nDone\nb 2\n")
    assert weights(result.stdout) == {"": 3, "a": 1, "b": 2}
    assert "2 bad lines, from line 2" in result.stderr


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "holds no stack"),
        (b"a 0\n", "holds no stack"),
        (b"SQLite format 3\0", "no text file"),
        (gzip.compress(CLEAN.encode())[:-12], "incomplete gzip"),
        (CLEAN.encode("utf-16")[:-1], "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_folded_file_is_refused_with_the_cause(data, cause):
    assert cause in flame(data, status=1)


def test_stacks_up_to_the_stated_depth_are_drawn_and_deeper_ones_refused():
    assert "8192 frames" in wallprof("flame", "--help").stdout
    assert flame(";".join(["f"] * 8192) + " 1\n").count('class="frame"') == 8193
    message = flame("a 1\n" + ";".join(["f"] * 8193) + " 1\n", status=1)
    assert "line 2: deeper than the limit of 8192 frames" in message


def test_an_endless_line_is_refused_before_much_more_than_the_limit_is_read():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([WALLPROF, "flame", "-"], bufsize=0, **pipes) as process:
        with pytest.raises(BrokenPipeError):
            for _ in range(6 * 256):
                process.stdin.write(b"x" * 4096)
        assert process.wait(TIMEOUT) == 1
        assert b"line 1: longer than the limit of 4.0 MiB" in process.stderr.read()


def test_thin_frames_of_a_large_graph_are_left_out_but_their_time_is_not():
    svg = flame("".join(f"main;f{n} 1\n" for n in range(30_000)) + "main;big 30000\n")
    assert weights(svg) == {"": 60_000, "main": 60_000, "main;big": 30_000}


def test_options_of_flamegraph_pl_shape_the_graph():
    title = '<b>"Off-CPU" & more'
    svg = flame(CLEAN, "--title", title, "--subtitle=x", "--countname=us", "--width", 600)
    assert (svg_text(svg, "title"), svg_text(svg, "subtitle")) == (title, "x")
    assert svg_frames(svg)[()].tooltip == "all (100 us, 100.00%)"
    assert svg_frames(svg)[()].width == 580
    icicle = svg_frames(flame(CLEAN, "--inverted", "--reverse"))
    assert icicle[()].y < icicle["read", "main", "app"].y


def test_color_chooses_the_palette():
    def rgb(*args):
        return bytes.fromhex(svg_frames(flame(CLEAN, *args))["app",].fill[1:])

    (red, _, blue), io, wakeup = rgb(), rgb("--color=io"), rgb("--colors", "wakeup")
    assert red > blue and rgb("--color", "hot") == rgb()
    assert io[2] > io[1] > io[0] and min(wakeup[1:]) > wakeup[0] + 50
    assert "choose from hot" in flame(CLEAN, "--color", "pink", status=2)


def test_marks_of_the_stackcollapse_scripts_become_colours():
    frames = svg_frames(flame("read;read_[k] 1\n"))
    assert frames["read", "read"].fill != frames["read",].fill
    assert frames["read", "read"].tooltip.endswith("\nkernel")


def test_hostile_names_stay_text():
    frames = svg_frames(flame(b'<&">;\x1b[2J;]]></script>;\xff 1\n'))
    assert ('<&">', r"\x1b[2J", "]]></script>", r"\xff") in frames


def test_the_input_is_never_overwritten(tmp_path):
    path = tmp_path / "in.folded"
    path.write_text(CLEAN)
    assert "overwrite" in wallprof("flame", path, "-o", path, status=2).stderr
    assert "no such file" in wallprof("flame", tmp_path / "none", status=1).stderr
    assert "is a directory" in wallprof("flame", tmp_path, status=1).stderr
    assert path.read_text() == CLEAN


def test_the_line_that_spoils_two_counts_is_named():
    said = wallprof("flame", "-", input="main;a 100 10\nmain;b 5 50\nmain;c 7\n").stderr
    assert "line 3 has one" in said and "--counts 2" in said


def test_two_counts_on_every_line_give_a_differential_graph():
    data = "main;a 100 10\nmain;worker 7 0 40\nmain;gone 5 0\nmain;a 0 10\nmain 1 1\n"
    result = wallprof("flame", "-", input=data)
    frames = svg_frames(result.stdout)
    assert {";".join(path): frame.tooltip for path, frame in frames.items()} == {
        "": "all (before 106, after 61, -42.5%)",
        "main": "main (before 106, after 61, -42.5%)",
        "main;a": "a (before 100, after 20, -80.0%)",
        "main;gone": "gone (before 5, after 0, -100.0%)",
        "main;worker 7": "worker 7 (before 0, after 40, new)",
    }
    assert "--counts 1" in result.stderr


def test_the_number_of_counts_can_be_given():
    assert weights(flame("worker 7 50\n", "--counts", 1)) == {"": 50, "worker 7": 50}
    assert "line 2:" in flame("a 1 2\nb 3\n", "--counts", 2, status=1)
