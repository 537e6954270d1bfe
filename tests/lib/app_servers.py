"""Application servers on loopback, whose one handler takes 20 ms."""

import shutil
import signal
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from servers import HOST, Server
from web_servers import HttpClient, WebServer, punctual

AIOHTTP_APP = """
import asyncio, sys
from aiohttp import web

async def handle(request):
    await asyncio.sleep(0.02)
    return web.Response(text="ok")

app = web.Application()
app.router.add_get("/", handle)
web.run_app(app, host=sys.argv[1], port=int(sys.argv[2]))
"""

NODE_APP = """
require("http")
  .createServer((request, response) => setTimeout(() => response.end("ok"), 20))
  .listen(Number(process.argv[3]), process.argv[2]);
"""

TOMCAT_APP = """
import jakarta.servlet.http.*;
import java.io.IOException;
import org.apache.catalina.startup.Tomcat;

public class App extends HttpServlet {
    protected void doGet(HttpServletRequest in, HttpServletResponse out) throws IOException {
        java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
        out.getWriter().print("ok");
    }

    public static void main(String[] arguments) throws Exception {
        var tomcat = new Tomcat();
        tomcat.setPort(Integer.parseInt(arguments[1]));
        tomcat.getConnector().setProperty("address", arguments[0]);
        var context = tomcat.addContext("", null);
        context.setIgnoreAnnotations(true);
        Tomcat.addServlet(context, "app", new App());
        context.addServletMappingDecoded("/", "app");
        tomcat.start();
        tomcat.getServer().await();
    }
}
"""

PHP_CONF = """
[global]
daemonize = no
error_log = {folder}/errors
[app]
listen = {host}:{port}
pm = static
pm.max_children = 2
"""


class ScriptServer(WebServer):
    """Runs `source`, which takes the host and the port as its arguments."""

    stop_signal = signal.SIGKILL
    command: Sequence[object]
    file: str
    source: str

    def prepare(self) -> Sequence[object]:
        (self.folder / self.file).write_text(self.source)
        return [*self.command, self.file, HOST, self.port]


class Aiohttp(ScriptServer):
    command, file, source = ["/usr/bin/python3"], "app.py", AIOHTTP_APP


class Node(ScriptServer):
    command, file, source = [shutil.which("node")], "app.js", NODE_APP


class Tomcat(ScriptServer):
    options = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
    command = ("/usr/bin/java", *options, "-cp", "/usr/share/java/tomcat10-embed-core.jar")
    file, source = "App.java", TOMCAT_APP


class Puma(WebServer):
    """`app` is a rackup file, which is copied."""

    stop_signal = signal.SIGKILL

    def __init__(self, *arguments: str, app: Path):
        super().__init__(*arguments)
        self.app = app

    def prepare(self) -> Sequence[object]:
        self.app = shutil.copy(self.app, self.folder / self.app.name)
        return ["/usr/bin/puma", "--bind", f"tcp://{HOST}:{self.port}", self.app]

    def get(self) -> bytes:
        with HttpClient(self.port) as client:
            client.send()
            return client.input.read(client.read_head())


class PhpFpm(Server):
    # The master then ends its workers.
    stop_signal = signal.SIGTERM

    def prepare(self) -> Sequence[object]:
        (self.folder / "app.php").write_text('<?php usleep(20000); echo "ok";')
        (self.folder / "fpm.conf").write_text(PHP_CONF.format(host=HOST, **vars(self)))
        return ["/usr/sbin/php-fpm8.2", "-n", "-y", self.folder / "fpm.conf"]

    def answers(self) -> bool:
        with suppress(OSError):
            return bool(self.request())
        return False

    def request(self) -> int:
        """Returns the nanoseconds that it took."""
        latency, body = self.get("app.php")
        assert body.startswith(b"ok"), body
        return latency

    def get(self, page: str) -> tuple[int, bytes]:
        """On a connection of its own."""
        with socket.create_connection((HOST, self.port)) as peer:
            return self.ask(peer, page, keep=False)

    @punctual()
    def ask(self, peer: socket.socket, page: str, keep: bool = True) -> tuple[int, bytes]:
        """By FastCGI. Returns the nanoseconds, and the body."""
        begin, end, parameters, body, stdout = 1, 3, 4, 5, 6
        pairs = {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": f"{self.folder}/{page}"}
        packed = b"".join(bytes([len(k), len(v)]) + (k + v).encode() for k, v in pairs.items())
        responder = struct.pack("!HB5x", 1, keep)
        records = [(begin, responder), (parameters, packed), (parameters, b""), (body, b"")]
        message = b"".join(struct.pack("!BBHH2x", 1, k, 1, len(data)) + data for k, data in records)
        with peer.makefile("rb") as reply:
            start, kind, output = time.monotonic_ns(), 0, b""
            peer.sendall(message)
            while kind != end:
                kind, length, padding = struct.unpack("!xB2xHBx", reply.read(8))
                data = reply.read(length + padding)[:length]
                output += data if kind == stdout else b""
            latency = time.monotonic_ns() - start
        return latency, output.partition(b"\r\n\r\n")[2]


class PackagedPhpFpm(PhpFpm):
    """With Debian's settings and extensions, OPcache among them. It also serves `pages`."""

    def __init__(self, *arguments: str, pages: Sequence[Path]):
        super().__init__(*arguments)
        self.pages = pages

    def prepare(self) -> Sequence[object]:
        # Each keeps its age, as OPcache leaves new files alone.
        for page in self.pages:
            shutil.copy2(page, self.folder)
        return [word for word in super().prepare() if word != "-n"]
