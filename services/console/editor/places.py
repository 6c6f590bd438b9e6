"""A path in a file as the editor shows it: its part, its control, its title and its address."""

from dataclasses import dataclass
from typing import Any

from .forms import Slot, slot_for, slots_of, with_rows
from .parts import Part, part_holding
from .paths import is_within
from .wording import label


@dataclass(frozen=True)
class Place:
    part: Part
    slot: Slot | None

    @classmethod
    def of(cls, parts: list[Part], path: str) -> "Place":
        part = part_holding(parts, path)
        return cls(part, slot_for(part, path))

    @property
    def url(self) -> str:
        return f"{self.part.url(self.slot.tab)}#{self.slot.id}" if self.slot else self.part.url()

    @property
    def title(self) -> str:
        """Such as `Desk › Follow-ups › Triage › What to write`."""
        return " › ".join([*self._steps(self.slot.name), label(self.slot.key)] if self.slot else self._steps(""))

    def row_title(self, path: str) -> str:
        """For the path of a whole part, or of a row in it."""
        return " › ".join(self._steps(path.removeprefix(self.part.path).removeprefix(".")))

    def _steps(self, name: str) -> list[str]:
        steps = [name or "?" for name in self.part.names] or [label(f"section.{self.part.kind}")]
        for slot in with_rows(slots_of(self.part)) if "[" in name else ():
            for index, row in enumerate(slot.row_names):
                if is_within(name, row):
                    steps += [label(slot.key), _name_of(slot.items[index]) or str(index + 1)]
        return steps


def _name_of(row: Any) -> str:
    """What a person would call it. Empty if nothing names it."""
    names = (getattr(row, field, "") for field in ("name", "key", "path", "tool", "stages"))
    return next((name if isinstance(name, str) else ", ".join(name) for name in names if name), "")
