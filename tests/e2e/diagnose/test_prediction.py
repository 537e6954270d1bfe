"""The mean request that is predicted, against a run with the fault really removed."""

import pytest
from harness import MS
from pytest import approx
from web_servers import Gunicorn, load

APP = """
import threading, time

lock = threading.Lock()

def fault(environ):
    if environ["PATH_INFO"] == "/slow":
        time.sleep(0.06)

def app(environ, start_response):
    fault(environ)
    with lock:
        time.sleep(0.02)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""


@pytest.fixture
def measure(record):
    def requests(server, path, clients, each):
        recording = record("-p", server.pid)
        load(server.port, clients, each, path)
        capture = recording.stop()
        report = capture.json()
        fault = next((f for f in report["findings"] if f["function"] == "fault"), None)
        return report["requests"]["mean_ns"], fault, capture

    return requests


def test_the_queue_before_one_worker_shrinks_with_its_handler(measure):
    with Gunicorn(app=APP) as server:
        mean_ns, fault, capture = measure(server, "/slow", clients=4, each=6)
        assert "Without that: about" in capture.report()
        fixed_ns, _, _ = measure(server, "/", clients=4, each=6)
    assert mean_ns - fault["predicted"]["mean_ns"] == approx(mean_ns - fixed_ns, rel=0.2)


def test_a_fix_before_a_saturated_lock_gains_next_to_nothing_and_names_the_lock(measure):
    with Gunicorn("--threads", "8", app=APP) as server:
        mean_ns, fault, _ = measure(server, "/slow", clients=8, each=10)
        fixed_ns, _, _ = measure(server, "/", clients=8, each=10)
    assert fault["request_ns"] == approx(60 * MS, rel=0.1)
    # All eight still take turns with the lock, but for the first and last few.
    assert fixed_ns > 7 * 20 * MS
    assert mean_ns - fault["predicted"]["mean_ns"] < 30 * MS
    assert fault["predicted"]["next_limit"].startswith("lock")
