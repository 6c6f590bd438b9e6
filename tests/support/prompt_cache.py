"""Providers' prompt caches, simulated from their published rules. A token is 4 characters, and a message adds 4."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

READ_PRICE, WRITE_PRICE = 0.1, 1.25
_MARKERS = {"cache_control", "prompt_cache_breakpoint"}
_LOOK_BACK = 20


class Block(NamedTuple):
    role: str
    text: str
    marked: bool = False
    ends_message: bool = True

    @property
    def tokens(self):
        return len(self.text) / 4 + 4 * self.ends_message


def blocks_of(body):
    """A request in any of the three APIs, in the order in which a cache reads it."""
    blocks = [Block("tools", _compact(body["tools"]))] if "tools" in body else []
    system = body.get("system") or body.get("instructions")
    for message in [{"role": "system", "content": system}] * bool(system) + (body.get("messages") or body["input"]):
        content = message.get("content") or _compact(message)
        parts = [{"text": content}] if isinstance(content, str) else content
        for number, part in enumerate(parts, 1):
            text = part.get("text") or _compact({key: part[key] for key in part if key not in _MARKERS})
            blocks.append(Block(message.get("role", ""), text, bool(_MARKERS & part.keys()), number == len(parts)))
    return blocks


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@dataclass
class PromptCache:
    """An entry is a prompt's start up to a breakpoint. It lasts `seconds` from its last use."""

    seconds: int
    least_tokens: int
    _used_at: dict = field(default_factory=dict)

    def send(self, body, now):
        """Its `input` tokens, those `read` and `written` among them, and its `bill` in uncached tokens."""
        blocks = blocks_of(body)
        keys = list(accumulate(blocks, _chained, initial=body["model"].encode()))[1:]
        tokens = list(accumulate(block.tokens for block in blocks))
        looked_up, stored = self.places(blocks, body)
        live = [at for at in looked_up if now - self._used_at.get(keys[at], -self.seconds) < self.seconds]
        hit = max(live, default=-1)
        stored = [at for at in stored if at > hit and tokens[at] >= self.least_tokens]
        self._used_at |= {keys[at]: now for at in (*stored, hit) if at >= 0}
        read = tokens[hit] if live else 0
        written = tokens[max(stored)] - read if stored else 0
        bill = tokens[-1] + (READ_PRICE - 1) * read + (WRITE_PRICE - 1) * written
        return Counter(input=tokens[-1], read=read, written=written, bill=bill)

    def places(self, blocks, body):
        """The blocks at whose ends the provider looks for an entry, and those at which it makes one."""
        raise NotImplementedError


def _chained(key, block):
    return hashlib.sha256(key + f"{block.role}:{block.text}".encode()).digest()


@dataclass
class AnthropicCache(PromptCache):
    """As for Claude Haiku 5.5. A `cache_control` at the request's top level marks its last block."""

    seconds: int = 300
    least_tokens: int = 512

    def places(self, blocks, body):
        marked = [at for at, block in enumerate(blocks) if block.marked] + [len(blocks) - 1] * ("cache_control" in body)
        return {at for mark in marked for at in range(max(mark + 1 - _LOOK_BACK, 0), mark + 1)}, marked


@dataclass
class OpenAiCache(PromptCache):
    """As from GPT-5.6 on, where a prompt's end is a breakpoint too."""

    seconds: int = 1_800
    least_tokens: int = 1_024

    def places(self, blocks, body):
        marked = [at for at, block in enumerate(blocks) if block.marked]
        ends = [at for at, block in enumerate(blocks) if block.ends_message]
        return {*marked[:2], *marked[-50:], *ends[-1 - _LOOK_BACK :]}, [*marked[-3:], ends[-1]]
