"""What a run leaves in the executor's memory."""

import gc
import weakref

from repasse.executor import rpcs
from tests.executor.runs import CRM, calling
from tests.support.waiting import eventually


async def test_a_run_is_freed_with_no_garbage_collection(run, fake, monkeypatch):
    toolboxes = []

    class Watched(rpcs.Toolbox):
        def __init__(self, *parts):
            super().__init__(*parts)
            toolboxes.append(weakref.ref(self))

    async def is_freed():
        return [toolbox() for toolbox in toolboxes] == [None]

    monkeypatch.setattr(rpcs, "Toolbox", Watched)
    fake.replay(calling("add_tag", tag="VIP"), "Feito.")
    gc.disable()
    try:
        assert (await run(**CRM)).outcome.text == "Feito."
        await eventually(is_freed, 5)
    finally:
        gc.enable()
