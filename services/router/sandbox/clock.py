"""A conversation's clock: the database's, plus any time that it has skipped in a sandbox.

A conversation's state, its messages and its turns go by this clock. Times from elsewhere are put on it as they come in,
so no agent, prompt or tool knows of skips.
"""

import copy
import json
from typing import NamedTuple

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.crm_pb2 import Deal

_MAX_KEPT = 200


class Clock(NamedTuple):
    skips: str | None
    """Each skip's real time and the offset that it left, as JSON. The CRM dates moves and notes by the real clock."""

    @classmethod
    def ahead_by(cls, offset: int) -> "Clock":
        return cls(json.dumps([[0, offset]]))

    @property
    def offset(self) -> int:
        """A conversation that started in the past has less than none."""
        return int(json.loads(self.skips)[-1][1]) if self.skips else 0

    def skipping(self, real: int, span: int) -> "Clock":
        kept = json.loads(self.skips) if self.skips else [[0, 0]]
        return Clock(json.dumps([*kept, [real, self.offset + span]][-_MAX_KEPT:]))

    def shown_at(self, real: int) -> int:
        if not self.skips:
            return real
        kept: list[list[int]] = json.loads(self.skips)
        return real + next((ahead for since, ahead in reversed(kept) if since <= real), kept[0][1])

    def deal(self, deal: Deal) -> Deal:
        """Its `move_time` stays real, since that also identifies the move."""
        if self.skips:
            deal = copy.deepcopy(deal)
            for time in (deal.create_time, deal.close_time):
                if time.seconds:
                    time.FromMicroseconds(self.shown_at(time.ToMicroseconds()))
        return deal

    def record(self, record: ContactRecord) -> ContactRecord:
        if self.skips:
            record = copy.deepcopy(record)
            if record.HasField("deal"):
                record.deal.CopyFrom(self.deal(record.deal))
            for note in record.notes:
                note.create_time.FromMicroseconds(self.shown_at(note.create_time.ToMicroseconds()))
        return record
