"""Clients for Run.load(). Each connects, and returns a function that makes one request."""

import socket
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection

from databases import MysqlClient, PostgresClient
from servers import HOST

Request = Callable[[], object]
Client = Callable[[], Request]


def http(path: str = "/", port: int = 8000, keep_alive: bool = True, body: str = "") -> Client:
    """A GET, or a POST if there is a body. Any status but 200 is an error."""
    headers = {} if keep_alive else {"Connection": "close"}

    def request(connection: HTTPConnection) -> None:
        connection.request("POST" if body else "GET", path, body.encode() or None, headers)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path} gave status {response.status}: {answer[:200]!r}")
        if not keep_alive:
            connection.close()

    return lambda: partial(request, HTTPConnection(HOST, port))


def line(text: str, port: int, ending: str = "\r\n") -> Client:
    """For Redis and memcached: sends a line, and reads until the answer ends in `ending`."""

    def request(connection: socket.socket) -> None:
        connection.sendall(f"{text}\r\n".encode())
        answer = b""
        while not answer.endswith(ending.encode()):
            piece = connection.recv(1 << 16)
            answer += piece
            if not piece or answer.startswith((b"-", b"ERROR")):
                raise RuntimeError(f"{text} gave {answer!r}")

    return lambda: partial(request, socket.create_connection((HOST, port)))


def _query(connection: PostgresClient | MysqlClient, statement: str) -> None:
    if connection.query(statement):
        raise RuntimeError(f"{statement} failed")


def postgres(statement: str, port: int = 5432) -> Client:
    return lambda: partial(_query, PostgresClient(port), statement)


def mariadb(statement: str, port: int = 3306) -> Client:
    return lambda: partial(_query, MysqlClient(port, b"shop"), statement)
