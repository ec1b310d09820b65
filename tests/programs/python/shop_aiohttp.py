"""usage: shop_aiohttp.py PORT. GET /NAME runs that delay on the loop, and GET / none."""

import asyncio
import sys

import delays
from aiohttp import web


async def index(_request):
    return web.Response(text="ok")


async def delayed(request):
    getattr(delays, request.match_info["name"])()
    return web.Response(text="ok")


async def later(request):
    """The delay then belongs to no request."""
    asyncio.get_running_loop().call_later(0.05, getattr(delays, request.match_info["name"]))
    await asyncio.sleep(0.01)
    return web.Response(text="ok")


async def pause(_request):
    await asyncio.sleep(0.1)
    return web.Response(text="ok")


async def ask_prices(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /prices?1000 HTTP/1.0\r\n\r\n")
    await reader.read()
    writer.close()


async def proxied(request):
    await ask_prices(int(request.query["port"]))
    return web.Response(text="ok")


app = web.Application()
app.add_routes([web.get("/", index), web.get("/pause", pause), web.get("/proxied", proxied)])
app.add_routes([web.get("/later/{name}", later), web.get("/{name}", delayed)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
