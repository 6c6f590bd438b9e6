"""Rewrites Markdown as WhatsApp's markup, or as plain text.

A Markdown parser does not fit: it takes WhatsApp's `*bold*` for italics, and rewrites the marks inside bare URLs and
Pix codes. These patterns change only what they know, and never lengthen a text, but for mending a block of code.
Every repeat in them is bounded, or ends where the next match could start, so a search is linear.
"""

import re
from collections.abc import Iterator
from typing import Literal

from ...team.pix import PIX

Markup = Literal["whatsapp", "plain"]

FENCE = "```"
MENDING_CHARS = 2 * len(FENCE)
"""What a part gains, at the most, by opening and closing a block of code that goes on beyond it."""

_MAY_HOLD_MARKUP = re.compile(r"[*_~`#|\[<\\]|---")
_FENCE_LINE = re.compile(r" *+```[\w+#-]*+\s*+")
_HEADING = re.compile(r" {0,3}#{1,6} ++(\S.*)")
_RULE = re.compile(r" {0,3}(?:-{3,}+|\*{3}|(?:\* ){2,}+\*)\s*+")
_BULLET = re.compile(r"^( *+)\* ")
_UNDER_HEADER = re.compile(r"(?=.*\|) *+\|?(?: *+:?-++:? *+(?:\||$))++\s*+")

_LINK = r"!?\[(?P<label>[^\[\]\n]*+)\]\((?P<target>(?:[^\s()\[]|\[\w*+\](?!\()|\([^\s()]*+\))++)\)"
_CODE = r"(?<!`)(?P<ticks>`{1,3}+)(?P<code>[^`\n]++)(?P=ticks)(?!`)"
_URL = r"(?:https?://|www\.)(?:[^\s<>|`*]|\*(?!\*))*[^\s<>|`*_~.,;:!?)]"
_EMAIL = r"(?<![^\W_])[^\W_](?:(?!000201)[\w.+-]){0,63}+@[\w.-]{0,255}[A-Za-z0-9]"
_LITERAL = re.compile(
    rf"{_CODE}|{_LINK}|<(?P<address>https?://[^\s<>]++)>|{PIX}|{_URL}|{_EMAIL}|\\(?P<escaped>[$*_#|])|\x00"
)
# A phone takes the marks for part of the address.
_STRESSED_URL = re.compile(r"(?<![\w*`])(\*{1,3}+|__)((?:https?://|www\.)[^\s*]{1,2000}?)\1(?![\w*])")
_SCHEME = re.compile(r"^(?:https?://|mailto:|tel:)")
_BREAK = re.compile(r"<br ?/?>")

# No span starts with a full stop, so that a hidden number such as `**.345.678/0001-**` stays as it is.
_STRONG = re.compile(
    r"(?<![^\W_])(?<![*/])(?:\*\*\*(?![\s*.])(?P<both>[^*\n]++)(?<!\s)\*\*\*"
    r"|\*\*(?![\s*.])(?P<stars>(?:[^*\n]|\*(?!\*)|\*(?=\*\*(?!\*)))++)(?<!\s)\*\*"
    r"|(?<!_)__(?![\s_])(?P<lines>(?:[^_\n]|_(?!_))++)(?<!\s)__(?!\w))"
)
_STRUCK = re.compile(r"(?<![\w~/])~~(?!\s)([^~\n]++)(?<!\s)~~")
_BOLD, _ITALIC, _STRIKE = (
    re.compile(rf"(?<![^\W_])(?<![{mark}/])[{mark}](?![\s.])([^{mark}\n]++)(?<!\s)[{mark}](?![{mark}]|[^\W_])")
    for mark in "*_~"
)
_BLOCK = re.compile(r"```(?:[^`]|`(?!``))*+```")
_SPANS = (_BLOCK, re.compile(_CODE), re.compile(_LINK), _STRONG, _STRUCK, _BOLD, _ITALIC, _STRIKE)


def spans_in(text: str) -> list[tuple[int, int]]:
    """Where markup opens and closes. A cut in between would leave its marks showing."""
    return [found.span() for pattern in _SPANS for found in pattern.finditer(text)]


class Rewriter:
    """Takes the parts of one reply, in order."""

    def __init__(self, markup: Markup, *, by_person: bool = False) -> None:
        """A person's `#`, `|` or single `*` may mean anything, so only what is surely Markdown is rewritten."""
        self._is_plain, self._by_person = markup == "plain", by_person
        self._in_block = False

    def rewritten(self, part: str) -> str:
        if not self._in_block and not _MAY_HOLD_MARKUP.search(part):
            return part
        opens = self._in_block
        text = "\n".join(self._lines(part.split("\n"))).strip()
        if not self._is_plain and not self._by_person:
            text = FENCE * opens + text + FENCE * self._in_block
        return text or part

    def _lines(self, lines: list[str]) -> Iterator[str]:
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if _FENCE_LINE.fullmatch(line):
                self._in_block = not self._in_block
                if self._by_person or not self._is_plain:
                    yield line if self._by_person else FENCE
            elif self._in_block or not _MAY_HOLD_MARKUP.search(line):
                yield line
            elif self._by_person or not (_RULE.fullmatch(line) or _UNDER_HEADER.fullmatch(line)):
                yield self._line(line, heads_table=bool(_UNDER_HEADER.fullmatch(following)))

    def _line(self, line: str, *, heads_table: bool) -> str:
        """What must stay as it is waits in `literals`, with a NUL in its place."""
        literals: list[str] = []
        text = self._without_literals(line if self._by_person else _STRESSED_URL.sub(r"\2", line), literals)
        if self._by_person:
            text = self._inline(text)
        elif heading := _HEADING.fullmatch(text):
            text = self._title(heading[1].rstrip().removesuffix(" " + "#" * text.lstrip().index(" ")))
        elif heads_table and "|" in text:
            text = self._title(_row(text))
        elif len(row := text.strip()) > 2 and row[0] == row[-1] == "|":
            text = self._inline(_row(text, "- "))
        else:
            text = self._inline(_BULLET.sub(r"\1- ", text))
        return "".join(piece + literal for piece, literal in zip(text.split("\0"), [*literals, ""], strict=True))

    def _without_literals(self, text: str, literals: list[str]) -> str:
        def set_aside(found: re.Match[str]) -> str:
            if (target := found["target"]) and (":" in target or "." in target):
                return link(found["label"].strip(), target)
            code = found["code"] if self._is_plain and not self._by_person else None
            escaped = None if self._by_person else found["escaped"]
            literals.append(code or escaped or found["address"] or found[0])
            return "\0"

        def link(label: str, target: str) -> str:
            address = _SCHEME.sub("", target)
            repeats = _SCHEME.sub("", label).rstrip("/") in ("", address.rstrip("/"))
            words = "" if repeats else self._without_literals(label, literals)
            literals.append(target if target.startswith("http") else address)
            return f"{words} (\0)" if words else "\0"

        return _LITERAL.sub(set_aside, text)

    def _inline(self, text: str) -> str:
        text = _STRUCK.sub(r"\1" if self._is_plain else r"~\1~", _STRONG.sub(self._strong, text))
        if self._is_plain and not self._by_person:
            for pattern in (_BOLD, _ITALIC, _STRIKE):
                text = pattern.sub(r"\1", text)
        return text

    def _strong(self, found: re.Match[str]) -> str:
        words = f"_{found['both']}_" if found["both"] else _BOLD.sub(r"_\1_", found["stars"] or found["lines"])
        if self._is_plain:
            return _ITALIC.sub(r"\1", words)
        # WhatsApp shows the marks of a span that ends inside a word.
        return words if found.string[found.end() : found.end() + 1].isalnum() else f"*{words}*"

    def _title(self, text: str) -> str:
        words = _BOLD.sub(r"\1", self._inline(text)).strip()
        return words if self._is_plain or not words else f"*{words}*"


def _row(line: str, lead: str = "") -> str:
    """A table is wider than a phone, so each row becomes a line. One that was written tightly stays tight."""
    cells = [cell.strip() or "-" for cell in _BREAK.sub(" ", line).strip().strip("|").split("|")]
    forms = (lead + " · ".join(cells), "|".join(cells))
    return next((form for form in forms if len(form) <= len(line)), line)
