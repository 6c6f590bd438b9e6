"""What every engine is asked to do: route each message to one of six specialists, who answers it.

The peers import this from their own environments, so it uses only the standard library.
"""

import asyncio
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODEL = "gpt-4o-mini"
SPECIALISTS = {f"specialist_{number}": f"Handles questions about benefit type {number}." for number in range(6)}
ORCHESTRATOR_PROMPT = "Classify the subject and transfer. Never answer yourself."
SPECIALIST_PROMPT = "You are Ana, a social security specialist. Answer briefly and politely. " * 7
REPLY = ("Thanks for the details, here is what you need to know about the case. " * 5)[:300]
WINDOW = 40
"""The earlier messages in one of Repasse's prompts, by default."""


def question(subject):
    return f"Hello, I would like to know whether I qualify for benefit type {subject % 6} and which papers I need."


async def converse(turn, conversations, turns):
    """Plays the conversations at once, each a turn at a time. `turn(conversation, text)` gives the reply."""

    async def play(number, conversation):
        for subject in range(number, number + turns):
            reply = await turn(conversation, question(subject))
            assert reply == REPLY, reply

    await asyncio.gather(*(play(number, conversation) for number, conversation in enumerate(conversations)))
