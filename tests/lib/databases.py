"""MariaDB, a PostgreSQL with a program of its own, and clients that speak their protocols."""

import os
import shutil
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress

from servers import HOST, POSTGRES_BIN, Postgres, Server, output_of, unprivileged


class OwnPostgres(Postgres):
    """It runs a copy of the program, so no other server on the machine shares its probes."""

    def prepare(self) -> Sequence[object]:
        program, *arguments = super().prepare()
        # It finds its other files from where its program is.
        own = self.folder / POSTGRES_BIN.relative_to("/")
        own.mkdir(parents=True)
        (own.parent / "lib").symlink_to(POSTGRES_BIN.parent / "lib")
        (self.folder / "usr/share").symlink_to("/usr/share")
        return [shutil.copy(str(program), own), *arguments]

    def connect(self) -> "PostgresClient":
        return PostgresClient(self.port)


class PostgresClient:
    def __init__(self, port: int):
        self.socket = socket.create_connection((HOST, port))
        self.input = self.socket.makefile("rb")
        self.pid = 0
        self.send(b"", struct.pack("!I", 3 << 16) + b"user\0postgres\0\0")
        self.answer()

    def send(self, kind: bytes, body: bytes) -> None:
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def answer(self) -> int:
        """Reads until the server is idle, and returns the count of errors."""
        errors, kind = 0, b""
        while kind != b"Z":
            kind, size = struct.unpack("!cI", self.input.read(5))
            body = self.input.read(size - 4)
            errors += kind == b"E"
            if kind == b"K":
                self.pid = struct.unpack("!I", body[:4])[0]
        return errors

    def begin_query(self, text: str) -> None:
        self.send(b"Q", text.encode() + b"\0")

    def query(self, text: str) -> int:
        self.begin_query(text)
        return self.answer()

    def prepare(self, text: str) -> None:
        self.send(b"P", b"kept\0" + text.encode() + b"\0\0\0")
        self.send(b"S", b"")
        assert not self.answer()

    def execute(self, times: int = 1) -> None:
        """Runs the prepared statement, in one pipeline."""
        for _ in range(times):
            self.send(b"B", b"\0kept\0" + bytes(6))
            self.send(b"E", bytes(5))
        self.send(b"S", b"")
        assert not self.answer()

    def close(self) -> None:
        self.input.close()
        self.socket.close()


class MariaDB(Server):
    """WALLPROF_TEST_MYSQLD, the path of a MySQL 8 server, runs that in its place."""

    def prepare(self) -> Sequence[object]:
        data = self.folder / "data"
        mysql = os.environ.get("WALLPROF_TEST_MYSQLD")
        common = ["--no-defaults", f"--datadir={data}", "--innodb-buffer-pool-size=16M"]
        if mysql:
            initialize = [mysql, *common, "--initialize-insecure"]
            output_of(initialize, cwd=self.folder, **unprivileged())
            common += ["--mysqlx=OFF"]
        else:
            output_of(["mkdir", data], **unprivileged())
            common += ["--skip-grant-tables", "--innodb-log-file-size=4M"]
        where = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.folder}/socket"]
        return [mysql or "/usr/sbin/mariadbd", *common, *where]

    def answers(self) -> bool:
        with suppress(OSError):
            client = MysqlClient(self.port)
            client.query("CREATE DATABASE shop")
            client.close()
            return True
        return False

    def connect(self) -> "MysqlClient":
        return MysqlClient(self.port, b"shop")


class MysqlClient:
    PROTOCOL_41, WITH_DATABASE, SECURE, PLUGINS = 0x200, 0x8, 0x8000, 0x80000
    QUERY, PING, PREPARE, EXECUTE = b"\x03", b"\x0e", b"\x16", b"\x17"

    def __init__(self, port: int, database: bytes = b""):
        self.socket = socket.create_connection((HOST, port))
        self.input = self.socket.makefile("rb")
        self.packet()
        flags = self.PROTOCOL_41 | self.WITH_DATABASE | self.SECURE | self.PLUGINS
        login = b"root\0\0" + database + b"\0mysql_native_password\0"
        self.send(struct.pack("<IIB23x", flags, 1 << 24, 33) + login, 1)
        if self.packet()[0] == 0xFE:
            self.send(b"", 3)
            assert self.packet()[0] == 0

    def send(self, body: bytes, number: int = 0) -> None:
        self.socket.sendall(struct.pack("<I", len(body) | number << 24) + body)

    def packet(self) -> bytes:
        return self.input.read(int.from_bytes(self.input.read(4)[:3], "little"))

    def skip_list(self) -> None:
        while self.packet()[0] not in (0xFE, 0xFF):
            pass

    def answer(self) -> int:
        """Reads a result, and returns the count of errors."""
        kind = self.packet()[0]
        if kind not in (0, 0xFF):
            self.skip_list()
            self.skip_list()
        return int(kind == 0xFF)

    def begin_query(self, text: str) -> None:
        self.send(self.QUERY + text.encode())

    def query(self, text: str) -> int:
        self.begin_query(text)
        return self.answer()

    def ping(self) -> None:
        self.send(self.PING)
        assert not self.answer()

    def prepare(self, text: str) -> None:
        self.send(self.PREPARE + text.encode())
        self.statement = self.packet()[1:5]
        self.skip_list()

    def execute(self, times: int = 1) -> None:
        for _ in range(times):
            self.send(self.EXECUTE + self.statement + struct.pack("<BI", 0, 1))
            assert not self.answer()

    def close(self) -> None:
        self.input.close()
        self.socket.close()
