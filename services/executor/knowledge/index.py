"""Ranks passages with SQLite's full-text search, in memory, whichever database the other services use."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from repasse.v1.turn_pb2 import Source

from .passages import passages_of
from .terms import terms

_MOST_TERMS = 64
_CREATE = "CREATE VIRTUAL TABLE passages USING fts5(headings, text, content='', tokenize='ascii')"
_ADD = "INSERT INTO passages (rowid, headings, text) VALUES (?, ?, ?)"
_SEARCH = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, 2, 1), rowid LIMIT ?"


class Document(NamedTuple):
    knowledge: str
    path: str
    pages: Sequence[str]


class Hit(NamedTuple):
    source: Source
    text: str


class Index:
    """Building and searching both block, so they belong in a thread."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._hits: list[Hit] = []
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(_CREATE)
        with self._database:
            for knowledge, path, pages in documents:
                for section, headings, text in passages_of(path, pages):
                    self._database.execute(_ADD, (len(self._hits), " ".join(terms(headings)), " ".join(terms(text))))
                    self._hits.append(Hit(Source(knowledge=knowledge, document=path, section=section), text))

    def search(self, query: str, most: int) -> list[Hit]:
        # A term is letters and digits, so in quotes it cannot be an operator.
        wanted = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(query)))[:_MOST_TERMS])
        with self._lock:
            rows = self._database.execute(_SEARCH, (wanted, most)).fetchall() if wanted else []
        return [self._hits[row] for (row,) in rows]

    def __del__(self) -> None:
        self._database.close()
