"""Servers for Run.start(). A run has a network of its own, so their ports are fixed."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import databases
import servers
from servers import HOST, Server, output_of

from score import BUILD

BACKEND = """
import http.server, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

    def do_GET(self):
        time.sleep(float(sys.argv[2]))
        self.send_response_only(200)
        self.send_header("Content-Length", sys.argv[3])
        self.end_headers()
        self.wfile.write(b"x" * int(sys.argv[3]))

http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""

WSGI = """
def app(environ, start_response):
    path = environ["PATH_INFO"].strip("/")
    globals()[path or "handle"]()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""

NGINX = """
daemon off; pid nginx.pid; error_log stderr; worker_processes %d;
events {}
http {
    access_log off; sendfile on; keepalive_requests 100000; root .;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server { listen 127.0.0.1:%d; %s }
}
"""


class Program(Server):
    """
    A shell command that listens on `port`, run as nobody in a new folder.

    `files` go into that folder first: texts, or the paths of files and folders to copy.
    """

    def __init__(self, command: str, files: Mapping[str, str | Path] = {}, port: int = 8000):
        super().__init__()
        self.command, self.files, self.fixed_port = command, files, port

    def prepare(self) -> Sequence[object]:
        self.port = self.fixed_port
        for name, content in self.files.items():
            if isinstance(content, str):
                (self.folder / name).write_text(content)
            elif content.is_dir():
                shutil.copytree(content, self.folder / name)
            else:
                shutil.copy(content, self.folder / name)
        environment = ("PATH=/usr/sbin:/usr/bin", f"HOME={self.folder}")
        return ["env", "-i", *environment, "sh", "-c", f"exec {self.command}"]

    def answers(self) -> bool:
        return bool(output_of(["ss", "-Hltn", f"sport = :{self.port}"]))


class Postgres(servers.Postgres):
    def prepare(self) -> Sequence[object]:
        self.port = 5432
        return super().prepare()


class MariaDB(databases.MariaDB):
    def prepare(self) -> Sequence[object]:
        self.port = 3306
        return super().prepare()


class Redis(servers.Redis):
    def prepare(self) -> Sequence[object]:
        self.port = 6379
        return super().prepare()


def backend(delay_s: float, port: int = 9000, size: int = 2) -> Program:
    """Answers each GET with `size` bytes after a delay, any number at once."""
    return Program(f"python3 backend.py {port} {delay_s} {size}", {"backend.py": BACKEND}, port)


def gunicorn(source: str, options: str = "", port: int = 8000) -> Program:
    """The path /NAME calls the function NAME() of `source`, and / calls handle()."""
    command = f"gunicorn --bind {HOST}:{port} --preload {options} app:app"
    return Program(command, {"app.py": source + WSGI}, port)


def nginx(server: str, port: int = 8000, workers: int = 1) -> Program:
    """`server` is the inside of the server block. Files are served from the server's folder."""
    files = {"nginx.conf": NGINX % (workers, port, server)}
    return Program("nginx -p . -c nginx.conf -e stderr", files, port)


def compiled(name: str, source: str, *command: str) -> Path:
    """The folder in which `command` has compiled the file `name`. It is kept for later runs."""
    digest = hashlib.sha256(repr((name, source, command)).encode()).hexdigest()
    folder = BUILD / "score" / digest[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        draft.chmod(0o755)
        (draft / name).write_text(source)
        output_of(command, cwd=draft, timeout=600)
        draft.rename(folder)
    return folder


def go(source: str, arguments: str = "", port: int = 8000) -> Program:
    folder = compiled("main.go", source, "go", "build", "-o", "app", "main.go")
    return Program(f"./app {arguments}", {"app": folder / "app"}, port)


def java(
    source: str, arguments: str = "", jars: Sequence[str] = (), options: str = "", port: int = 8000
) -> Program:
    """`source` has the class App. `jars` are names in /usr/share/java, `options` the JVM's."""
    path = ":".join(["classes", *(f"/usr/share/java/{jar}.jar" for jar in jars)])
    folder = compiled("App.java", source, "javac", "-cp", path, "App.java")
    return Program(f"java {options} -cp {path} App {arguments}", {"classes": folder}, port)
