"""Reads another service's JSON, in which anything may be missing or of another type."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

# Protobuf takes no half of a surrogate pair, and PostgreSQL no NUL.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_DECIMAL = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})?")


class LooseJson:
    """Whatever is not there, or not what was asked for, reads as empty."""

    def __init__(self, value: object = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, body: bytes | str) -> "LooseJson":
        try:
            return cls(json.loads(body))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> "LooseJson":
        return LooseJson(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["LooseJson"]:
        return map(LooseJson, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def first(self) -> "LooseJson":
        return next(iter(self), LooseJson())

    @property
    def names(self) -> list[str]:
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def text(self) -> str:
        is_scalar = isinstance(self.value, str | int | float) and not isinstance(self.value, bool)
        return _UNSTORABLE.sub("\ufffd", str(self.value)) if is_scalar else ""

    @property
    def number(self) -> int:
        """The whole part of a number that is not negative, which may come as text."""
        whole = self.text.partition(".")[0]
        return int(whole) if whole.isascii() and whole.isdigit() and len(whole) < 19 else 0

    @property
    def decimal(self) -> Decimal:
        """A number that is not negative. Baileys gives a large one as two halves of 32 bits."""
        if isinstance(low := self["low"].value, int):
            return Decimal((self["high"].number << 32) + low % (1 << 32))
        return Decimal(self.text if _DECIMAL.fullmatch(self.text) else 0)


def joined(*parts: LooseJson | str, by: str = "; ") -> str:
    return by.join(filter(None, (part if isinstance(part, str) else part.text for part in parts)))
