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
TOOL, INVENTED, HOLDING = "dar_desconto", "Custa R$ 987,65. ", "Vou confirmar e já volto."
_OUTCOMES = {"it is done": "done", "refused it": "refused", "in time": "expired", "call failed": "failed"}
_TO_TELL = re.compile(rf"how the call to {TOOL} ended\. ([^\n]+)\nIts arguments: \D+(\d+)")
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
            "checks": {"holding_reply": HOLDING},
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
    invents: int = 0
    """How many of its drafts start with an amount that has no source. Two get the reply held."""
    asks: bool = False
    """Whether it calls the tool that needs approval."""
    tells: list | None = None
    """The number of the run that asked for an approval, and its outcome."""

    @property
    def text(self):
        defaults = self._field_defaults
        return json.dumps({name: value for name, value in self._asdict().items() if defaults.get(name, ...) != value})

    def draft(self, number):
        return INVENTED * (number <= self.invents) + self.text


def run_in(text):
    """None for the apology of a failed turn, and for a holding reply."""
    return Run(**json.loads(text)) if text.startswith("{") else None


class Model:
    def __init__(self, server, plan, enqueued):
        """`enqueued` has the ids of the messages whose replies go to the outbox."""
        self.calls = self.failures = self.outage_calls = 0
        self.arrivals = []
        self.is_down, self._enqueued = False, enqueued
        self._server, self._failure_rate = server, plan.model_failures
        self._special = plan.special_runs * plan.channels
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
            last = re.findall(r"message-\d+", " ".join(text for role, text in call.messages if role == "user"))[-1:]
            return Answer(status=self._chance.choice((429, 500, 503) + (400,) * (not self._enqueued.issuperset(last))))
        if drafts := [text for role, text in call.messages[-2:] if role == "assistant" and text.startswith(INVENTED)]:
            return run_in(drafts[0].removeprefix(INVENTED)).draft(2)
        if call.tool_results:
            asked = next(message["tool_calls"] for message in call.body["messages"] if "tool_calls" in message)
            return run_in(json.loads(asked[0]["function"]["arguments"])["text"]).draft(1)
        run = self._new_run(call)
        if not run.notes:
            return run.draft(1)
        move = [("move_deal", {"stage": run.moves_to})] if run.moves_to else []
        return Answer(calls=[("add_note", {"text": run.text}), *move, *[(TOOL, {"run": run.number})] * run.asks])

    def _new_run(self, call):
        last_reply, unanswered = "", []
        for role, text in reversed(call.messages):
            if role == "assistant":
                last_reply = text.splitlines()[-1]
                break
            unanswered[:0] = re.findall(r"message-\d+", text)
        earlier, stage = run_in(last_reply), re.search(r"Etapa: <(\w+)>", call.system)[1]
        run = Run(next(self._numbers), unanswered, earlier and earlier.number, stage)
        if to_tell := _TO_TELL.search(f"{call.messages[-1][1]}\n{call.situation}"):
            outcome = next(name for words, name in _OUTCOMES.items() if words in to_tell[1])
            return run._replace(tells=[int(to_tell[2]), outcome])
        if self._special and not unanswered:  # A campaign's contact has written a stop word.
            return run
        # A turn with no CRM change commits in one step, not two, so some runs must ask for none.
        notes = self._chance.random() < 0.8
        moves_to = STAGES[STAGES.index(stage) - 1] if notes and self._chance.random() < 0.3 else None
        run = run._replace(notes=notes, moves_to=moves_to)
        kind = self._chance.choices(("asks", 1, 2, 0), (*[self._special] * 3, 1 - 3 * self._special))[0]
        if kind == "asks":
            # A move beside a call that waits would be dropped.
            return run._replace(notes=True, moves_to=None, asks=True)
        # Holding replies are all alike, so WhatsApp could not tell two in a row from a repeat.
        return run if last_reply == HOLDING else run._replace(invents=kind)
