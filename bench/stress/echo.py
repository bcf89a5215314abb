"""An echo server for many connections, in its own process: python3 -m bench.stress.echo ADDRESS"""

import asyncio
import sys

import lab

PORT = 7007


async def _echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


async def _serve(address: str) -> None:
    await (await asyncio.start_server(_echo, address, PORT, backlog=4096)).serve_forever()


if __name__ == "__main__":
    lab.isolation.check()
    asyncio.run(_serve(sys.argv[1]))
