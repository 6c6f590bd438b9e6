"""An example as numbers: hashed pieces of its text, weighted by their rarity. Training and prediction share it."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from repasse.v1.routing_pb2 import RoutingExample

from ...team.folding import fold_text
from .rules import PREVIOUS_CHARS, TEXT_CHARS

# A feature's top two bits say which group it is of. Each group is scaled to a length of its own.
_LETTERS, _WORDS, _STAGE, PREVIOUS = range(4)
_LENGTHS = np.array([1, 1, 0.2, 0.5], np.float32)
GROUP_SHIFT = 30
_TOKEN = re.compile(r"\w+|[^\w\s.,]")


class Counts(NamedTuple):
    """One entry for each feature of each example, ordered by example and then by feature."""

    rows: NDArray[np.int64]
    features: NDArray[np.uint32]
    times: NDArray[np.int64]


def count(examples: Sequence[RoutingExample]) -> Counts:
    hashes: list[int] = []
    sizes: list[int] = []
    for example in examples:
        words = _tokens(example.text, TEXT_CHARS)
        stage = [example.stage.encode()] if example.stage else []
        for pieces in _letters(words), _phrases(words), stage, _phrases(_tokens(example.previous_text, PREVIOUS_CHARS)):
            hashes += map(crc32, pieces)
            sizes.append(len(pieces))
    # The groups are numbered through, so each number's low bits are the group and the rest is the example.
    groups = np.repeat(np.arange(len(sizes)), sizes)
    keys, times = np.unique(groups << GROUP_SHIFT | np.array(hashes, np.int64) >> 2, return_counts=True)
    return Counts(keys >> 32, keys.astype(np.uint32), times)


def values(counts: Counts, rarities: NDArray[np.float32]) -> NDArray[np.float64]:
    """TF-IDF, given the rarity of each entry's feature."""
    group = counts.features >> GROUP_SHIFT
    raw, part = (1 + np.log(counts.times)) * rarities, counts.rows * len(_LENGTHS) + group
    scaled: NDArray[np.float64] = raw * _LENGTHS[group] / np.sqrt(np.bincount(part, raw * raw))[part]
    return scaled


def _tokens(text: str, max_chars: int) -> list[bytes]:
    # Folding can make a text many times longer, and a letter can take four bytes.
    kept = " ".join(_TOKEN.findall(fold_text(text)[: max_chars + 50])).encode()
    return kept[: 2 * max_chars].split()


def _letters(words: list[bytes]) -> list[bytes]:
    """They carry over to other inflections and to misspellings, in any language."""
    spaced = [b" %b " % word for word in words]
    return [word[at : at + size] for word in spaced for size in (3, 4) for at in range(len(word) - size + 1)]


def _phrases(words: list[bytes]) -> list[bytes]:
    return [*words, *map(b" ".join, zip([b"^", *words], [*words, b"$"], strict=True))] if words else []
