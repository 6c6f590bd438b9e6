"""What runs in a peer's process: it takes orders as lines of JSON, and says when each is done.

A peer is a class with `open`, `turn(conversation, text)` and `copy(source, conversations)`. For `money` it also has
`answer(conversation, instruction, text)`, by one agent.
"""

import argparse
import asyncio
import json
import sys

from tests.load.workload import converse

API_KEY = "sk-fake-model-key"


def read_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model-url", required=True)
    parser.add_argument("--database-url", required=True)
    parser.add_argument("--window", type=int, help="the most history in a prompt; by default, all of it")
    parser.add_argument("--variant", default="")
    return parser.parse_args()


def for_sqlalchemy(url):
    return url.replace("postgresql://", "postgresql+asyncpg://")


async def serve(peer):
    await peer.open()
    while line := await asyncio.to_thread(sys.stdin.readline):
        match json.loads(line):
            case ["converse", conversations, turns]:
                await converse(peer.turn, conversations, turns)
            case ["copy", source, conversations]:
                await peer.copy(source, conversations)
            case ["answer", conversation, instruction, text]:
                await peer.answer(conversation, instruction, text)
        print("done", flush=True)
