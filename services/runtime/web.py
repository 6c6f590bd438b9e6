"""Serves an aiohttp application on a port of a service's own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from .errors import StartupError


@asynccontextmanager
async def serving_http(app: web.Application, host: str, port: int, setting: str, **options: Any) -> AsyncIterator[None]:
    # An access log would hold what comes in a URL, such as Meta's verify token or a file's name.
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, **options)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise StartupError(f"cannot listen on port {port}: {error}; check {setting}") from None
        yield
    finally:
        await runner.cleanup()
