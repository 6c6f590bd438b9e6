"""Finds the passages nearest to a query. This is the only module that needs numpy, and it is imported on first use.

A vector is kept as one byte for each dimension, and again as one bit. The bits pick a shortlist quickly, and the bytes
rank it. Everything here blocks, so it belongs in a thread.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..models.embeddings import Vector
from .fusion import CANDIDATES, Scores

SHORTLIST = 2_000
_ROWS_AT_ONCE = 1_000


def pack(parts: Sequence[Vector]) -> bytes:
    """A passage's vector, to which each of its parts gives the same weight."""
    each = np.array(parts, np.float64)
    total = (each / np.linalg.norm(each, axis=1, keepdims=True)).sum(axis=0)
    return bytes(np.rint(total * 127 / (np.abs(total).max() or 1)).astype(np.int8))


class Vectors:
    def __init__(self, packed: bytearray, dimensions: int) -> None:
        self.dimensions = dimensions
        self._rows = np.frombuffer(packed, np.int8).reshape(-1, dimensions)
        blocks = np.array_split(self._rows, len(self._rows) // _ROWS_AT_ONCE + 1)
        self._lengths = np.concatenate([np.linalg.norm(block.astype(np.float32), axis=1) for block in blocks]).clip(1)
        # Some models' vectors all lean one way, so a bit says on which side of the mean a number is.
        self._mean = sum(_unit(block).sum(axis=0) for block in blocks) / len(self._rows)
        self._bits = np.concatenate([self._bits_of(block) for block in blocks]).T.copy()
        self.size: int = self._rows.nbytes + self._lengths.nbytes + self._bits.nbytes

    def nearest(self, query: Vector) -> Scores:
        wanted = np.array([query], np.float64)
        distances = np.zeros(len(self._rows), np.uint16)
        for column, word in zip(self._bits, self._bits_of(wanted)[0], strict=True):
            distances += np.bitwise_count(column ^ word)
        near = np.argsort(distances, kind="stable")[:SHORTLIST]
        # Not `@`, which would wake a thread on every core.
        cosines = np.einsum("ij,j->i", self._rows[near], _unit(wanted)[0]) / self._lengths[near]
        return {int(near[at]): float(cosines[at]) for at in np.argsort(-cosines, kind="stable")[:CANDIDATES]}

    def _bits_of(self, rows: NDArray[np.int8] | NDArray[np.float64]) -> NDArray[np.uint64]:
        signs = np.pad(_unit(rows) > self._mean, ((0, 0), (0, -self.dimensions % 64)))
        return np.packbits(signs, axis=1).view(np.uint64)


def _unit(rows: NDArray[np.int8] | NDArray[np.float64]) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)).astype(np.float32)
    return unit
