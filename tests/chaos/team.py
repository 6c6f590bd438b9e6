"""The team under test, and a model whose every reply says what its run saw and did."""

import asyncio
import itertools
import json
import random
import re
import time
from typing import NamedTuple

from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.support.fake_model import Answer

WORKSPACE = "chaos"
STAGES = ("Triagem", "Closer")
INJECTED = "the fake model was told to answer"
FILE = WorkspaceFile(
    workspace=WORKSPACE,
    funnels=[{"name": "Comercial", "stages": [{"name": stage} for stage in STAGES]}],
    agents=[
        {
            "id": "atendimento",
            "name": "Atendimento",
            "model": "chat/any",
            "instruction": "Escolha quem atende.",
            "funnel": "Comercial",
            "routing_only": {"fallback": "Sofia"},
            "bot_cap": {"turns": 0},
            "debounce": {},
            "sub_agents": [
                {"name": name, "instruction": "Etapa: <{{deal.stage}}>", "act_when": {"stages": [stage]}}
                for name, stage in zip(("Sofia", "Aurora"), STAGES, strict=True)
            ],
        }
    ],
)


class Run(NamedTuple):
    """One run of an agent. As JSON, it is the text of the run's reply and of its note."""

    number: int
    """No other run has it, even of the same turn."""
    answers: list
    """The messages that the prompt held unanswered."""
    follows: int | None
    """The number of the run that wrote the prompt's last reply."""
    stage: str
    notes: bool = False
    moves_to: str | None = None

    @property
    def text(self):
        return json.dumps(self._asdict())


def run_in(text):
    """None for the apology of a failed turn."""
    return Run(**json.loads(text)) if text.startswith("{") else None


class Model:
    def __init__(self, server, plan, enqueued):
        """`enqueued` has the ids of the messages whose replies go to the outbox."""
        self.calls = self.failures = self.outage_calls = 0
        self.arrivals = []
        self.is_down, self._enqueued = False, enqueued
        self._server, self._failure_rate = server, plan.model_failures
        self._chance, self._numbers = random.Random(plan.seed), itertools.count(1)
        server.answer = self._answer

    async def _answer(self, call):
        self._server.calls.clear()
        self.calls += 1
        self.arrivals.append(time.monotonic())
        if self.is_down:
            self.outage_calls += 1
            return Answer(status=503)
        fails = self._chance.random() < self._failure_rate
        self.failures += fails
        await asyncio.sleep(self._chance.uniform(0.05, 0.5))
        if fails:
            # The executor retries all but the 400. A turn for the outbox gets none, so nothing excuses its apology.
            last = re.findall(r"message-\d+", " ".join(text for role, text in call.messages if role == "user"))[-1]
            return Answer(status=self._chance.choice((429, 500, 503) + (400,) * (last not in self._enqueued)))
        if call.tool_results:
            asked = next(message["tool_calls"] for message in call.body["messages"] if "tool_calls" in message)
            return json.loads(asked[0]["function"]["arguments"])["text"]
        run = self._new_run(call)
        if not run.notes:
            return run.text
        move = [("move_deal", {"stage": run.moves_to})] if run.moves_to else []
        return Answer(calls=[("add_note", {"text": run.text}), *move])

    def _new_run(self, call):
        follows, unanswered = None, []
        for role, text in call.messages:
            if role == "assistant":
                earlier = run_in(text.splitlines()[-1])
                follows, unanswered = earlier and earlier.number, []
            else:
                unanswered += re.findall(r"message-\d+", text)
        stage = re.search(r"Etapa: <(\w+)>", call.system)[1]
        # A turn with no CRM change commits in one step, not two, so some runs must ask for none.
        notes = self._chance.random() < 0.8
        moves_to = STAGES[STAGES.index(stage) - 1] if notes and self._chance.random() < 0.3 else None
        return Run(next(self._numbers), unanswered, follows, stage, notes, moves_to)
