"""Other people's readers of the formats that wallprof writes, and what they make of a file."""

import gzip
import json
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

from harness import TIMEOUT

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PPROF_PROTO_FOLDER = "/usr/share/gocode/src/github.com/google/pprof/proto"
SVG = "{http://www.w3.org/2000/svg}"


def run(*command, **options):
    """The output of a reader, which must have nothing to complain of."""
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode(errors="replace")  # flamegraph.pl cuts labels inside a character


@dataclass
class Frame:
    weight: float
    tooltip: str
    label: str
    x: float
    y: float
    width: float
    fill: str


def svg_frames(svg):
    """Each frame by its path of names; the root is (). xmllint must accept the file."""
    run("xmllint", "--noout", "-", input=svg.encode())
    frames, path = {}, []
    for group in ElementTree.fromstring(svg).iterfind(f".//{SVG}g[@class='frame']"):
        title, rect, label = group
        path[int(group.get("data-depth")):] = [group.get("data-name")]
        box = (float(rect.get(name)) for name in ("x", "y", "width"))
        frames[tuple(path[1:])] = Frame(
            float(group.get("data-weight")), title.text, label.text or "", *box, rect.get("fill")
        )
    return frames


def svg_text(svg, name):
    return ElementTree.fromstring(svg).find(f".//{SVG}text[@id='{name}']").text


def flamegraph_pl_total(folded):
    svg = run("perl", FLAMEGRAPH_PL, input=folded.encode())
    return int(re.search(r"<title>all \(([\d,]+) samples", svg)[1].replace(",", ""))


def go_pprof(path, *flags):
    return run("go", "tool", "pprof", *flags, path)


def go_pprof_total_ns(path):
    return int(re.search(r"of (\d+)ns total", go_pprof(path, "-top", "-unit=ns"))[1])


class Message(dict):
    """Every field is a list. message.name is the one value of a field, or 0 if it has none."""

    def __missing__(self, field):
        return []

    def __getattr__(self, field):
        return (self[field] or [0])[0]


def parse_text_format(lines):
    message = Message()
    for line in lines:
        if line.strip() == "}":
            break
        field, value = line.split(None, 1)
        if value == "{":
            value = parse_text_format(lines)
        elif value.startswith('"'):
            value = value[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
        else:
            value = 1 if value == "true" else int(value)
        message.setdefault(field.rstrip(":"), []).append(value)
    return message


class Pprof:
    """A profile as protoc decodes it with pprof's own .proto."""

    def __init__(self, path):
        command = ("protoc", f"-I{PPROF_PROTO_FOLDER}", "--decode=perftools.profiles.Profile")
        text = run(*command, "profile.proto", input=gzip.decompress(path.read_bytes()))
        self.message = parse_text_format(iter(text.splitlines()))
        self.strings = self.message["string_table"]

    def value_type(self, message):
        return self.strings[message.type], self.strings[message.unit]

    def lines(self, sample):
        """(function, file, line) from the root to the leaf, inlined functions too."""
        found = []
        for location in sample["location_id"]:
            for line in self.message["location"][location - 1]["line"]:
                function = self.message["function"][line.function_id - 1]
                name, file = self.strings[function.name], self.strings[function.filename]
                found.insert(0, (name, file, line.line))
        return found

    def labels(self, sample):
        return {self.strings[label.key]: self.strings[label.str] for label in sample["label"]}

    def stacks(self):
        totals = Counter()
        for sample in self.message["sample"]:
            totals[tuple(name for name, _, _ in self.lines(sample))] += sample.value
        return totals


def pprof_file(capture, tmp_path, *args):
    capture.report("-o", tmp_path / "out.pb.gz", *args)
    return tmp_path / "out.pb.gz"


def trace_events(capture, *args):
    return json.loads(capture.report("--format", "trace", *args))["traceEvents"]


def totals_ns(capture, tmp_path, *args):
    """The total of each format, according to its reader."""
    events = trace_events(capture, *args)
    profile = pprof_file(capture, tmp_path, *args)
    return {
        "flamegraph.pl": 1000 * flamegraph_pl_total(capture.report("--format", "folded", *args)),
        "svg": svg_frames(capture.report("--format", "svg", *args))[()].weight,
        "go tool pprof": go_pprof_total_ns(profile),
        "protoc": sum(Pprof(profile).stacks().values()),
        "trace": sum(event.get("args", {}).get("weight_ns", 0) for event in events),
    }
