"""many_listeners.py COUNT: when told, answers its own request on that many addresses."""

import socket
import sys

print("ready", flush=True)
input()
for number in range(int(sys.argv[1])):
    with (
        socket.create_server((f"127.1.{number // 250}.{1 + number % 250}", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as server,
    ):
        client.sendall(b"ping")
        server.sendall(server.recv(4))
        client.recv(4)
print("ready", flush=True)
input()
