"""
fault_server.py serve NAME [FUNCTION]: answers each byte, on a port that it prints. A line on its
standard input is the milliseconds that each request is to sleep from then on, in FUNCTION.
fault_server.py call PAUSE_MS PORT...: a client for each port.
"""

import os
import socket
import sys
import threading
import time
from contextlib import suppress

fault_seconds = 0.0


def charge_card():
    time.sleep(fault_seconds)


def answer(listener):
    while True:
        with listener.accept()[0] as connection, suppress(ConnectionError):
            while connection.recv(1):
                if fault_seconds:
                    charge_card()
                connection.send(b"!")


def serve(name, function="charge_card"):
    global fault_seconds
    with open("/proc/self/comm", "wb") as comm:
        comm.write(os.fsencode(name))
    charge_card.__code__ = charge_card.__code__.replace(co_name=function, co_qualname=function)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=answer, args=(listener,), daemon=True).start()
    print("port", listener.getsockname()[1], "\ndone", flush=True)
    for line in sys.stdin:
        fault_seconds = int(line) / 1000
        print("done", flush=True)


def keep_calling(connection, pause_seconds):
    with suppress(ConnectionError):
        while connection.send(b"?") and connection.recv(1):
            time.sleep(pause_seconds)


def call(pause_ms, *ports):
    for port in ports:
        connection = socket.create_connection(("127.0.0.1", int(port)))
        arguments = (connection, float(pause_ms) / 1000)
        threading.Thread(target=keep_calling, args=arguments, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
