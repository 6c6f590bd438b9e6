"""What the pages share: tables, and the reading of a description."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_DEFAULT = re.compile(r"(?:^|(?<=\. ))(?:(?:Default:?|Unset:) (.+?)|(Required\b.*?))\.(?: |$)")


def blocks(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def notice(source: str) -> str:
    return f"<!-- `make docs` writes this from {source}. Edit there. -->"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there is no row."""
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]]) if lines[1:] else ""


def one_line(text: str) -> str:
    return " ".join(text.split())


def choices(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def bounds(least: float | None, most: float | None) -> str:
    if least is None:
        return ""
    return f"At least {least:,}." if most is None else f"From {least:,} to {most:,}."


def split_default(description: str) -> tuple[str, str]:
    """What a sentence that starts with "Default", "Unset:" or "Required" says, and the other sentences."""
    text = one_line(description)
    if not (found := _DEFAULT.search(text)):
        return "", text
    default = found[1] or found[2]
    return default[0].upper() + default[1:], (text[: found.start()] + text[found.end() :]).strip()
