"""Ranks passages with SQLite's full-text search, in memory, whichever database the other services use."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from repasse.v1.turn_pb2 import Source

from .passages import passages_of
from .terms import terms

_MOST_TERMS = 64
_CREATE = """
    CREATE TABLE passages (id INTEGER PRIMARY KEY, knowledge, document, section, text);
    CREATE VIRTUAL TABLE terms USING fts5(headings, text, content='', tokenize='ascii');
"""
_ADD_PASSAGE = "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)"
_ADD_TERMS = "INSERT INTO terms (rowid, headings, text) VALUES (?, ?, ?)"
_SEARCH = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY bm25(terms, 2, 1), rowid LIMIT ?"
_PASSAGE = "SELECT knowledge, document, section, text FROM passages WHERE id = ?"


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
        for knowledge, path, pages in documents:
            for section, headings, text in passages_of(path, pages):
                row = database.execute(_ADD_PASSAGE, (knowledge, path, section, text)).lastrowid
                database.execute(_ADD_TERMS, (row, " ".join(terms(headings)), " ".join(terms(text))))
        database.commit()
        return database.serialize()


class Index:
    def __init__(self, built: bytes) -> None:
        self.size = len(built)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.deserialize(built)

    def search(self, query: str, most: int) -> list[Hit]:
        """It blocks, though SQLite lets go of the GIL, so it belongs in a thread."""
        # A term is letters and digits, so in quotes it cannot be an operator.
        wanted = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(query)))[:_MOST_TERMS])
        with self._lock:
            rows = self._database.execute(_SEARCH, (wanted, most)).fetchall() if wanted else []
            found = [self._database.execute(_PASSAGE, row).fetchone() for row in rows]
        return [
            Hit(Source(knowledge=base, document=path, section=section), text) for base, path, section, text in found
        ]

    def __del__(self) -> None:
        self._database.close()
