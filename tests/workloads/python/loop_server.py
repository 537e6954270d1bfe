"""loop_server.py PORT: an HTTP/1 server on an event loop, whose paths say how to behave."""

import asyncio
import sys
import time

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


async def call(port, ms):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"GET /sleep/{ms} HTTP/1.1\r\n\r\n".encode())
    await reader.readexactly(len(OK))
    writer.close()


def block_loop(ms):
    time.sleep(int(ms) / 1000)


async def serve(reader, writer):
    while line := await reader.readline():
        await reader.readuntil(b"\r\n\r\n")
        verb, *arguments = line.split()[1].decode().split("/")[1:]
        if verb == "calls":
            await asyncio.gather(*(call(*argument.split(":")) for argument in arguments))
        elif verb == "timer":
            await asyncio.sleep(int(arguments[0]) / 1000)
        elif verb == "block":
            block_loop(arguments[0])
        writer.write(OK)
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
