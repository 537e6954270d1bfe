"""
turn_server.py ADDRESS [TRAIT...]: an HTTP/1 server with a thread for each connection, whose paths
say how to behave. ADDRESS is HOST:PORT or a unix socket's path.
"""

import os
import queue
import socket
import ssl
import sys
import threading
import time

ADDRESS, TRAITS = sys.argv[1], sys.argv[2:]
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
jobs = queue.Queue()


def socket_for(address):
    if ":" not in address:
        return socket.socket(socket.AF_UNIX), address
    host, port = address.rsplit(":", 1)
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET), (host, int(port))


def receive(client):
    if "peek" in TRAITS and client.recv(1, socket.MSG_PEEK):
        time.sleep(0.02)
    if "splice" not in TRAITS:
        return client.recv(65536)
    out, into = os.pipe()
    size = os.splice(client.fileno(), into, 65536)
    data = os.read(out, size) if size else b""
    os.close(out), os.close(into)
    return data


def call(address):
    backend, where = socket_for(address.replace("|", "/"))
    with backend:
        backend.connect(where)
        backend.sendall(b"GET /sleep/20 HTTP/1.1\r\n\r\n")
        backend.recv(4096)


def answer(client, verb, argument):
    if verb == "sleep":
        time.sleep(int(argument) / 1000)
    elif verb == "never":
        threading.Event().wait()
    elif verb == "held":
        print("ready", flush=True)
        input()
    elif verb == "drop":
        raise ConnectionError
    elif verb == "call":
        call(argument)
    elif verb == "pool":
        return jobs.put(client)
    elif verb == "pieces":
        client.sendall(OK[:-2])
        time.sleep(int(argument) / 1000)
        return client.sendall(OK[-2:])
    elif verb == "upload":
        client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        left = int(argument)
        while left:
            left -= len(client.recv(left))
    elif verb == "upgrade":
        client.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        while data := client.recv(4096):
            client.sendall(data)
    elif verb == "feed":
        while True:
            client.sendall(b"data: tick\n\n")
            time.sleep(0.01)
    client.sendall(OK)


def serve(client):
    try:
        if "tls" in TRAITS:
            client = context.wrap_socket(client, server_side=True)
        if "greet" in TRAITS:
            client.sendall(b"220 hello\r\n")
        while data := receive(client):
            for head in data.split(b"\r\n\r\n")[:-1]:
                answer(client, *(head.split()[1].decode().split("/") + [""])[1:3])
    except OSError:
        pass
    client.close()


def work():
    while client := jobs.get():
        time.sleep(0.02)
        client.sendall(OK)


def pass_to_child():
    """Returns the function that has another process serve a connection."""
    ours, theirs = socket.socketpair()
    if os.fork():
        return lambda client: (socket.send_fds(ours, [b"x"], [client.fileno()]), client.close())
    while True:
        serve(socket.socket(fileno=socket.recv_fds(theirs, 1, 1)[1][0]))


def listen():
    listener, where = socket_for(ADDRESS)
    if "reuseport" in TRAITS:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    listener.bind(where)
    listener.listen(128)
    return listener


def accept(listener, take):
    while True:
        client = listener.accept()[0]
        if client.family != socket.AF_UNIX:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        take(client)


def start_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


if "tls" in TRAITS:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
if "late" in TRAITS:
    print("ready", flush=True)
    input()
if "pass" in TRAITS:
    taker = pass_to_child()
else:
    taker = serve if "serial" in TRAITS else lambda client: start_thread(serve, client)
start_thread(work)
for _ in range(2 if "reuseport" in TRAITS else 1):
    start_thread(accept, listen(), taker)
print("ready", flush=True)
threading.Event().wait()
