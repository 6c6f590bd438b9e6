"""A knowledge base's document of answers: in Markdown, each under its question, so that each is a passage."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from repasse.v1.workspace_pb2 import Document, KnowledgeBase

from ...runtime import errors
from ...team.folding import fold_text
from ...translation import ENGLISH, PORTUGUESE, language
from ..endpoints import RequestContext
from . import documents

MAX_QUESTION = 200
"""As much of a heading as a passage keeps."""
_NAMES = {ENGLISH: "answers", PORTUGUESE: "respostas"}
_FENCED_OR_HEADING = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|^#{1,6}[ \t]", re.MULTILINE | re.DOTALL)
_TERM = re.compile(r"[^\W_]+[+#%-]*")
"""`C++` is not `C#`, nor `A+` `A-`."""
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?=#{1,6}[ \t]|```|~~~)", re.MULTILINE)


class Answer(NamedTuple):
    base: str
    question: str
    text: str

    @property
    def sha256(self) -> str:
        return documents.hash_of(self.text)


def default_name() -> str:
    """Of the document, and of a base that is made for it."""
    return _NAMES[language()]


async def find(context: RequestContext, bases: Iterable[KnowledgeBase], wordings: Iterable[str]) -> Answer | None:
    """The first answer that stands under any of a question's wordings."""
    keys = [_key(" ".join(wording.split())[:MAX_QUESTION]) for wording in wordings]
    for base in bases:
        with suppress(errors.NotFound, errors.FailedPrecondition):
            text = await documents.read(context, document) if (document := _document_in(base)) else ""
            for heading, _, body in (each.partition("\n") for each in _sections(text)):
                if heading.startswith("#") and body.strip() and _key(question := heading.lstrip("#").strip()) in keys:
                    return Answer(base.name, question, body.strip())
    return None


async def add(context: RequestContext, base: KnowledgeBase, question: str, answer: str, replaces: str) -> None:
    """Raises Conflict if the question has another answer, unless `replaces` is that one's hash."""
    document = _document_in(base)
    text = await documents.read(context, document) if document else ""
    path = document.path if document else f"{default_name()}.md"
    await documents.write(context, base, path, _with_answer(text, question, answer, replaces))


def _with_answer(text: str, question: str, answer: str, replaces: str) -> str:
    # Markup of its own would cut the answer off from its question, or swallow the next one.
    answer = _HEADING_OR_FENCE.sub(r"\\", answer)
    sections = _sections(text)
    section = f"## {question}\n\n{answer}\n"
    for index, (heading, _, body) in enumerate(each.partition("\n") for each in sections):
        if heading.startswith("#") and _key(heading.lstrip("#")) == _key(question):
            theirs = body.strip()
            if theirs not in ("", answer) and replaces != documents.hash_of(theirs):
                raise documents.Conflict(theirs, documents.hash_of(theirs))
            return "\n".join(filter(None, ("".join(sections[:index]) + section, "".join(sections[index + 1 :]))))
    return f"{text.rstrip()}\n\n{section}".lstrip()


def _document_in(base: KnowledgeBase) -> Document | None:
    return documents.document_in(base, *(f"{name}.md" for name in _NAMES.values()))


def _sections(text: str) -> list[str]:
    starts = [found.start() for found in _FENCED_OR_HEADING.finditer(text) if not found[1]]
    return [text[start:end] for start, end in pairwise([0, *starts, len(text)])]


def _key(question: str) -> list[str]:
    return _TERM.findall(fold_text(question[: MAX_QUESTION + 1])) or question.split()
