"""gunicorn and aiohttp."""

from score.case import Cause, fault
from score.clients import http
from score.programs import backend, gunicorn
from score.run import Run

FETCH = """
import http.client, threading, time

def fetch_price():
    connection = http.client.HTTPConnection("127.0.0.1", 9000)
    connection.request("GET", "/")
    connection.getresponse().read()
"""


@fault(Cause("network", r":9000\b", "fetch_price"), quick=True)
def gunicorn_slow_backend(run: Run) -> None:
    run.start(backend(run.pick(0.03, 0)))
    app = run.start(gunicorn(FETCH))
    run.load(http("/fetch_price"), clients=8, pause_s=0.05)
    run.record(app)
