"""The words by which a message is found. Each is kept as a hash of itself and its workspace."""

import hashlib
import re
from functools import lru_cache
from itertools import combinations

from repasse.v1.router_pb2 import Message

from ...team.folding import fold_text

_INDEXED_CHARS = 20_000
_QUERY_CHARS = 2_000
_QUERY_WORDS = 20
_WORD_CHARS = 64
_MAX_GROUPS = 6
_WORD = re.compile(r"[^\W_]+|[\u2300-\u2bff\U0001f000-\U0001f3fa\U0001f400-\U0001faff]")
# So that `1.500` is `1500`, and a date, a tax id or a phone number is found with or without its marks.
_MARK = r"(?<=[0-9])[./-](?=[0-9])|(?<=\([0-9]{2})\) ?(?=[0-9])|(?<=\b[0-9]{2}) (?=[0-9]{4,5}-?[0-9]{4}\b)"
_MARK_IN_A_NUMBER = re.compile(_MARK)
_MARKED_WORD = re.compile(rf"[^\W_]++(?:(?:{_MARK})[^\W_]++)*+")


def text_of(message: Message) -> str:
    """As far as it is indexed. What its writer has deleted is not to be found."""
    files = (text for file in message.attachments for text in (file.text, file.file_name))
    return "" if message.deleted else "\n".join([message.text, *files, *message.choices])[:_INDEXED_CHARS]


def words_of(workspace: str, text: str) -> set[int]:
    found = set(_WORD.findall(folded := fold_text(text)))
    for word in set(_MARKED_WORD.findall(folded)) - found:
        # Any run of a number's groups, so that `12/05` finds `12/05/2027`.
        found.add("".join(groups := _WORD.findall(word)))
        found.update(
            "".join(groups[start:end]) for start, end in combinations(range(min(len(groups), _MAX_GROUPS) + 1), 2)
        )
    return {_hashed(workspace, word[:_WORD_CHARS]) for word in found}


def words_to_find(workspace: str, query: str) -> list[int]:
    found = _WORD.findall(_MARK_IN_A_NUMBER.sub("", fold_text(query[:_QUERY_CHARS])))
    if len(query) > _QUERY_CHARS and len(found) > 1:
        found.pop()  # It may have been cut.
    longest = sorted(dict.fromkeys(word[:_WORD_CHARS] for word in found), key=len, reverse=True)
    return [_hashed(workspace, word) for word in longest[:_QUERY_WORDS]]


@lru_cache(maxsize=20_000)
def _hashed(workspace: str, word: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{workspace} {word}".encode(), digest_size=8).digest(), signed=True)
