"""An asyncio server. Each line from a client names a handler; one on stdin asks for figures."""

import asyncio
import sys
import threading
import time

spent_ns = {"locked_ns": 0, "paused_ns": 0}


class Shop:
    def __init__(self):
        self.lock = asyncio.Lock()
        self.tasks = []

    async def look_up(self):
        time.sleep(0.03)  # line of look_up

    async def add_up(self):
        until = time.monotonic() + 0.03
        while time.monotonic() < until:
            sum(range(1000))

    async def prices(self):
        began = time.monotonic_ns()
        await asyncio.sleep(0.05)  # line of prices
        spent_ns["paused_ns"] += time.monotonic_ns() - began
        yield 1

    async def reprice(self):
        began = time.monotonic_ns()
        async with self.lock:  # line of reprice
            spent_ns["locked_ns"] += time.monotonic_ns() - began
            async for _ in self.prices():
                pass

    async def ask_upstream(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
        await reader.readline()
        writer.close()

    async def serve(self, reader, writer):
        # Older versions hold a task only weakly, and collect one that awaits a reply.
        self.tasks.append(asyncio.current_task())
        while line := await reader.readline():
            await getattr(self, line.decode().strip())()
            writer.write(b"ok\n")


async def take_jobs(queue):
    while True:
        await queue.get()  # line of take_jobs


async def beat():
    while True:
        await asyncio.sleep(0.1)


async def main():
    server = await asyncio.start_server(Shop().serve, "127.0.0.1", 0)
    queue = asyncio.Queue()
    tasks = [asyncio.create_task(take_jobs(queue)) for _ in range(20)]
    tasks.append(asyncio.create_task(beat()))
    await asyncio.sleep(0)
    print("port", server.sockets[0].getsockname()[1], "\ndone", flush=True)
    await server.serve_forever()


def report():
    for _ in sys.stdin:
        for name, value in spent_ns.items():
            print(name, value)
        print("done", flush=True)


threading.Thread(target=report, daemon=True).start()
asyncio.run(main())
