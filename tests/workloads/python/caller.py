"""caller.py: a TCP client that does what each line of its input says, and then prints "ready"."""

import contextlib
import socket
import sys
import threading


def connect(host, port):
    global peer
    peer = socket.socket()
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(ConnectionRefusedError):
        peer.connect((host, int(port)))


def give_up(host, port, milliseconds):
    with contextlib.suppress(TimeoutError):
        socket.create_connection((host, int(port)), int(milliseconds) / 1000)


def send(method="GET", path="/", version="HTTP/1.1"):
    peer.sendall(f"{method} {path} {version}\r\n\r\n".encode())


def send_from_thread():
    thread = threading.Thread(target=send)
    thread.start()
    thread.join()


def receive():
    peer.recv(4096)


print("ready", flush=True)
for line in sys.stdin:
    name, *arguments = line.split()
    globals()[name](*arguments)
    print("ready", flush=True)
