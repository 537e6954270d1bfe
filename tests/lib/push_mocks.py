"""Stand-ins for Pyroscope and Parca on loopback, which hold a profile to those servers' rules."""

import base64
import gzip
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from export_readers import Pprof
from harness import SECOND

PATHS = {"pyroscope": "/push.v1.PusherService/Push", "parca": "/api/profiles/writeraw"}
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


PARCA_PAGE = (200, b"<!doctype html><html><title>Parca</title></html>")


def exhausted(message):
    return 429, json.dumps({"code": "resource_exhausted", "message": message}).encode()


@dataclass
class Push:
    path: str
    headers: dict
    body: bytes
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        mock = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        mock.pushes.append(Push(self.path, dict(self.headers), body, time.monotonic()))
        answer = mock.answers.pop(0) if len(mock.answers) > 1 else mock.answers[0]
        if answer in ("slow", "never"):
            mock.closing.wait(0.3 if answer == "slow" else None)
            answer = 200
        status, reply = answer if isinstance(answer, tuple) else (answer, b"{}")
        self.send_response(status)
        if answer == 429:
            self.send_header("Retry-After", "1")
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    """
    Gives its answers in turn, and then the last for ever: a status, a status and a body, "slow" or
    "never".
    """

    request_queue_size = 32

    def __init__(self, *answers, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.pushes, self.closing = list(answers), [], threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def handle_error(self, *_):
        """The agent hangs up on those that are too slow."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def check_profile(server, profile):
    message = profile.message
    assert profile.strings[0] == "" and len(message["sample_type"]) == 1
    for table in ("mapping", "location", "function"):
        assert [row.id for row in message[table]] == list(range(1, len(message[table]) + 1))
    assert all(mapping.has_functions for mapping in message["mapping"])
    assert all(location["line"] for location in message["location"])
    assert all(location.mapping_id <= len(message["mapping"]) for location in message["location"])
    assert all(profile.strings[function.name] for function in message["function"])
    assert -3600 < message.time_nanos / SECOND - time.time() < 600
    assert message.duration_nanos > 0 and message.period > 0
    assert 0 < len(message["sample"]) <= 16_000
    for sample in message["sample"]:
        assert len(sample["value"]) == 1 and sample.value > 0
        assert 0 < len(profile.lines(sample)) <= 1000
        # Pyroscope makes a series of each set of labels.
        assert server == "parca" or list(profile.labels(sample)) == ["kind"]


def accept(server, push, tmp_path):
    """Returns the profile's type id, its labels and the profile, if the server would store it."""
    assert (push.path, push.headers["Content-Type"]) == (PATHS[server], "application/json")
    [series] = json.loads(push.body)["series"]
    [sample] = series["samples"]
    pairs = series["labels"]["labels"] if server == "parca" else series["labels"]
    labels = {pair["name"]: pair["value"] for pair in pairs}
    assert len(labels) == len(pairs) <= 30
    assert all(NAME.fullmatch(name) and 0 < len(value) <= 2048 for name, value in labels.items())
    assert server == "parca" or "service_name" in labels

    raw = base64.b64decode(sample["rawProfile"], validate=True)
    assert len(gzip.decompress(raw)) < 2 << 20
    (tmp_path / "pushed.pb.gz").write_bytes(raw)
    profile = Pprof(tmp_path / "pushed.pb.gz")
    check_profile(server, profile)
    types = (profile.message.sample_type, profile.message.period_type)
    words = (labels["__name__"], *(word for each in types for word in profile.value_type(each)))
    assert all(NAME.fullmatch(word) for word in words)
    return ":".join(words), labels, profile
