"""Ranks passages with SQLite's full-text search, in memory, whichever database the other services use."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

from repasse.v1.turn_pb2 import Source

from ...extraction.passages import passages_of
from ...team.terms import terms
from .fusion import CANDIDATES, Scores, fuse

_MAX_TERMS = 64
_MAX_SCORED = 5_000
_CREATE = """
    CREATE TABLE passages (id INTEGER PRIMARY KEY, key, knowledge, document, section, text);
    CREATE VIRTUAL TABLE terms USING fts5(headings, text, content='', tokenize='ascii');
    CREATE TABLE counts (term PRIMARY KEY, passages) WITHOUT ROWID;
"""
_FINISH = """
    INSERT INTO terms (terms) VALUES ('optimize');
    CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, terms, row);
    INSERT INTO counts SELECT term, doc FROM vocabulary;
"""
_ADD_PASSAGE = "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)"
_ADD_TERMS = "INSERT INTO terms (rowid, headings, text) VALUES (?, ?, ?)"
_COUNT = "SELECT passages FROM counts WHERE term = ?"
_SEARCH = """
    SELECT rowid, -bm25(terms, 2, 1) AS score FROM terms
    WHERE terms MATCH ? AND +rowid IN (SELECT rowid FROM terms WHERE terms MATCH ?)
    ORDER BY score DESC, rowid LIMIT ?
"""
_PASSAGE = "SELECT knowledge, document, section, text FROM passages WHERE id = ?"
_KEYS = "SELECT key FROM passages WHERE id >= ? ORDER BY id LIMIT ?"


class IndexKey(NamedTuple):
    """What one index holds."""

    workspace: str
    documents: tuple[tuple[str, str, str], ...]
    """The knowledge base, path and hash of each."""


class Document(NamedTuple):
    knowledge: str
    path: str
    pages: Sequence[str]


class Hit(NamedTuple):
    source: Source
    text: str


def build(documents: Iterable[Document]) -> bytes:
    """An index as a database's bytes, so that it can be built in a worker and searched outside it."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_CREATE)
        every = ((base, path, passage) for base, path, pages in documents for passage in passages_of(path, pages))
        for number, (base, path, passage) in enumerate(every):
            database.execute(_ADD_PASSAGE, (number, passage.key, base, path, passage.section, passage.text))
            database.execute(_ADD_TERMS, (number, " ".join(terms(passage.headings)), " ".join(terms(passage.text))))
        database.executescript(_FINISH)
        return database.serialize()


class Index:
    """Its methods block, though SQLite lets go of the GIL, so they belong in a thread."""

    def __init__(self, built: bytes) -> None:
        self.size = len(built)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.deserialize(built)
        self.passages: int = self._database.execute("SELECT coalesce(max(id) + 1, 0) FROM passages").fetchone()[0]

    def search(self, query: str, most: int, by_meaning: Scores | None = None) -> list[Hit]:
        with self._lock:
            best = fuse(self._by_words(query), by_meaning or {})[:most]
            found = [self._database.execute(_PASSAGE, (number,)).fetchone() for number in best]
        return [
            Hit(Source(knowledge=base, document=path, section=section), text) for base, path, section, text in found
        ]

    def keys(self, start: int, most: int) -> list[str]:
        with self._lock:
            return [key for (key,) in self._database.execute(_KEYS, (start, most))]

    def _by_words(self, query: str) -> Scores:
        wanted = list(dict.fromkeys(terms(query)))[:_MAX_TERMS]
        counts = {term: count for term in wanted for (count,) in self._database.execute(_COUNT, (term,))}
        if not counts:
            return {}
        # Scoring is what takes time. In a large index, a passage with only the query's commonest terms is passed over.
        rarest = sorted(counts, key=counts.__getitem__)
        totals = [0, *accumulate(counts[term] for term in rarest)]
        needed = [
            term
            for at, term in enumerate(rarest)
            if totals[at] < CANDIDATES or min(totals[at + 1], self.passages) <= _MAX_SCORED
        ]
        return dict(self._database.execute(_SEARCH, (_any_of(counts), _any_of(needed), CANDIDATES)))

    def __del__(self) -> None:
        self._database.close()


def _any_of(wanted: Iterable[str]) -> str:
    # A term is letters and digits, so in quotes it cannot be an operator.
    return " OR ".join(f'"{term}"' for term in wanted)
