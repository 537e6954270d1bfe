"""nginx and gunicorn on loopback, and a client that times its own requests."""

import os
import signal
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from servers import HOST, Server, free_port, output_of, unprivileged

SLEEPING_APP = """
import time

def app(environ, start_response):
    time.sleep(0.02)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""

NGINX_CONF = """
daemon off; pid nginx.pid; error_log stderr; worker_processes 1;
events {{}}
http {{
    access_log off; sendfile on; keepalive_requests 100000;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.2 TLSv1.3;
    server {{
        listen {host}:{port};
        listen {host}:{tls_port} ssl http2;
        listen {host}:{http2_port} http2;
        location /files/ {{ root .; }}
        location / {{ {root} }}
    }}
}}
"""


def make_certificate(folder, **options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    output_of(["openssl", "req", "-x509", *key, *files, "-subj", "/CN=localhost"], **options)


class WebServer(Server):
    # The master then ends its workers.
    stop_signal = signal.SIGINT

    def answers(self) -> bool:
        with suppress(OSError), HttpClient(self.port) as client:
            return bool(client.request())
        return False


class Gunicorn(WebServer):
    """Arguments go to the server: Gunicorn("--threads", "4"). `app` is the source of app.py."""

    def __init__(self, *arguments: str, app: str = SLEEPING_APP):
        super().__init__(*arguments)
        self.app = app

    def prepare(self) -> Sequence[object]:
        (self.folder / "app.py").write_text(self.app)
        return ["/usr/bin/gunicorn", "--bind", f"{HOST}:{self.port}", "app:app"]


class Nginx(WebServer):
    """`root` is what `location /` does. It also has a tls_port, an http2_port and /files/."""

    def __init__(self, root: str = 'return 200 "ok";'):
        super().__init__()
        self.root = root

    def prepare(self) -> Sequence[object]:
        self.tls_port, self.http2_port = free_port(), free_port()
        (self.folder / "files").mkdir()
        make_certificate(self.folder, **unprivileged())
        (self.folder / "nginx.conf").write_text(NGINX_CONF.format(host=HOST, **vars(self)))
        return ["/usr/sbin/nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


@contextmanager
def punctual():
    """Keeps this thread off the run queue, where a busy machine would add to what it times."""
    if os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO:
        yield
        return
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    try:
        yield
    finally:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def tls_context(version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.minimum_version = context.maximum_version = version
    context.set_alpn_protocols(["http/1.1"])
    return context


class HttpClient:
    """One connection, to a port on loopback, a (host, port) or the path of a unix socket."""

    def __init__(self, where, tls=None):
        if isinstance(where, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(where)
        else:
            self.socket = socket.create_connection((HOST, where) if type(where) is int else where)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(60)
        if tls:
            self.socket = tls_context(tls).wrap_socket(self.socket)
        self.input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send(self, path="/", method="GET", headers=""):
        self.socket.sendall(f"{method} {path} HTTP/1.1\r\nHost: test\r\n{headers}\r\n".encode())

    def read_head(self):
        """Returns the length of the body."""
        length = 0
        while (line := self.input.readline().lower()) != b"\r\n":
            if not line:
                raise ConnectionError("the server closed the connection")
            if line.startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        return length

    @punctual()
    def request(self, path="/"):
        """Returns the nanoseconds that it took."""
        start = time.monotonic_ns()
        self.send(path)
        self.input.read(self.read_head())
        return time.monotonic_ns() - start


@punctual()
def together(clients, timed_requests):
    """
    Joins the lists from that many threads. A thread that queues for a CPU may hold the GIL, so
    none is timing while another is not punctual.
    """
    barrier = threading.Barrier(clients)

    @punctual()
    def run(_):
        barrier.wait()
        try:
            return timed_requests()
        finally:
            barrier.wait()

    with ThreadPoolExecutor(clients) as pool:
        return [ns for latencies in pool.map(run, range(clients)) for ns in latencies]


def load(where, clients, each, path="/", keep_alive=False, tls=None):
    """The latencies of `each` requests from each of `clients` threads."""

    def connection(requests):
        with HttpClient(where, tls) as client:
            return [client.request(path) for _ in range(requests)]

    def run():
        return connection(each) if keep_alive else [connection(1)[0] for _ in range(each)]

    return together(clients, run)
