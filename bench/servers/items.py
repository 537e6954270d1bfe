"""A WSGI application that answers with a list of items."""

import json
from collections.abc import Callable


def items() -> bytes:
    return json.dumps([{"id": number, "name": f"item {number}"} for number in range(200)]).encode()


def app(_: object, start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    body = items()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
