"""`repasse demo`: both example offices, through the four services."""

import os
import re

import typer

from repasse.v1.turn_pb2 import TURN_STATUS_FAILED

from ...client import Client
from ..failures import CommandError
from ..hosting import temporary_services
from ..offices import OFFICES, Office
from ..options import Model
from ..running import on_event_loop
from ..terminal import say
from ..transcript import play_turn

app = typer.Typer(add_completion=False)

_MODEL_FOR_KEY = {"ANTHROPIC_API_KEY": "anthropic/claude-haiku-5-5", "OPENAI_API_KEY": "openai/gpt-6-luna"}
_PROVIDER_KEY = re.compile(r"REPASSE_PROVIDERS__(\w+)__API_KEY", re.IGNORECASE)


@app.command()
@on_event_loop
async def demo(model: Model = None) -> None:
    """Play two example offices on a temporary server, and exit.

    Their models are scripted, unless you give `--model`.
    """
    sources = [office.source(model) for office in OFFICES]
    async with temporary_services() as settings, Client(settings=settings) as client:
        for source in sources:
            await source.publish(client)
        say(("Config, CRM, executor and router are running, in a temporary folder.", "dim"))
        if model:
            say(f"The agents run on {model}.")
        else:
            say(("The models are scripted: replies come from the examples' files. The rest is real.", "yellow"))
        for office in OFFICES:
            await _play(client, office)
    if not model:
        say("\n", _suggestion())
    say("" if not model else "\n", "To see these offices in a browser: repasse console --demo")


async def _play(client: Client, office: Office) -> None:
    say("\n", (office.title, "bold underline"), "\n", office.lesson)
    for text in office.lead.messages:
        say("\n", (f"{office.lead.name}: ", "bold"), text)
        turn = await play_turn(client, office.workspace, text, contact=office.lead.sender)
        if turn.status == TURN_STATUS_FAILED:
            raise CommandError("the turn failed, for the reason above")


def _suggestion() -> str:
    """Looks only at the variables' names."""
    for name in sorted(os.environ):
        provider = _PROVIDER_KEY.fullmatch(name)
        if model := _MODEL_FOR_KEY.get(name) or (provider and f"{provider[1].lower()}/MODEL"):
            return f"{name} is set, so a real model can answer: repasse demo --model {model}"
    return "For a real model, set ANTHROPIC_API_KEY or OPENAI_API_KEY and add --model PROVIDER/MODEL."
