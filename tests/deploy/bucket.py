"""As much of S3 as one small file needs, with no bulk delete. It keeps each request's `Authorization`."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import TestServer


@asynccontextmanager
async def bucket(folder):
    writes = {}

    async def put(request):
        writes[request.path] = request.headers["Authorization"]
        (folder / request.url.name).write_bytes(await request.read())
        return web.Response(headers={"ETag": '"1"'})

    async def get(request):
        return web.FileResponse(folder / request.url.name)

    async def delete(request):
        (folder / request.url.name).unlink(missing_ok=True)
        return web.Response(status=204)

    app = web.Application()
    app.add_routes([web.put("/{key:.+}", put), web.get("/{key:.+}", get), web.delete("/{key:.+}", delete)])
    async with TestServer(app, host="127.0.0.1") as server:
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.port}", writes=writes)
