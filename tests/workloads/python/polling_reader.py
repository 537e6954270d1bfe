"""
polling_reader.py PATH: after a line of input, makes 300 calls over unix sockets to a child that
polls on another CPU, and so reads before its writer's system call is over.
"""

import os
import signal
import socket
import sys
import time
from contextlib import suppress

CPUS = sorted(os.sched_getaffinity(0))


def poll(attempt):
    while True:
        with suppress(BlockingIOError):
            return attempt()


listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
listener.setblocking(False)
print("ready", flush=True)
input()
server = os.fork()
os.sched_setaffinity(0, {CPUS[0] if server else CPUS[-1]})
while not server:
    with poll(listener.accept)[0] as client:
        while poll(lambda: client.recv(4096, socket.MSG_DONTWAIT)):
            time.sleep(0.002)
            client.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
for _ in range(100):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        for _ in range(3):
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
            connection.recv(4096)
os.kill(server, signal.SIGKILL)
os.wait()
