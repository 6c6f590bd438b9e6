"""Waiting for what another process or a background task will do."""

import asyncio


async def eventually(read, seconds=30):
    """The first true value that the async function `read` returns."""
    async with asyncio.timeout(seconds):
        while not (value := await read()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


class Background:
    """Tasks that end with the block. As in a task group, one that fails ends the run."""

    async def __aenter__(self):
        self._group, self._running = await asyncio.TaskGroup().__aenter__(), set()
        return self

    async def __aexit__(self, *error):
        for task in self._running:
            task.cancel()
        return await self._group.__aexit__(*error)

    def start(self, work):
        task = self._group.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task
