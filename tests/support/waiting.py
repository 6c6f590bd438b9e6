"""Waiting for what another process or a background task will do."""

import asyncio


async def eventually(read, seconds=30):
    """The first true value that the async function `read` returns."""
    async with asyncio.timeout(seconds):
        while not (value := await read()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value
