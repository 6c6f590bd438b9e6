"""The progress of a long command, such as a replay, where there is no terminal for a bar."""

import asyncio
import itertools
from functools import partial
from types import SimpleNamespace

from repasse.cli import running


async def test_slow_work_says_how_far_it_has_got(capsys, monkeypatch):
    monkeypatch.setattr(running, "time", SimpleNamespace(monotonic=itertools.count(step=60).__next__))
    assert await running.for_each("Replaying", "ab", partial(asyncio.sleep, 0), 1) == ["a", "b"]
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["Replaying: 1 of 2", "Replaying: 2 of 2"]
