"""What a change answered, kept so that a repeat gets the same answer and changes nothing."""

import hashlib
import json
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import Message
from sqlalchemy import BigInteger, bindparam, delete, select, tuple_

from ...runtime.database import NOW, Queries, insert
from ...runtime.errors import AlreadyExists
from ...runtime.fields import check_text
from ...runtime.times import SECOND
from ...team import limits
from .tables import receipts

Response = TypeVar("Response", bound=Message)

SWEEP_SECONDS = 600
_KEPT_FOR = 30 * 86_400 * SECOND
_BATCH = 500


_FIND = select(receipts).where(receipts.c.workspace == bindparam("workspace"), receipts.c.key == bindparam("key"))
_KEEP = insert(receipts).values(kept_since=NOW).on_conflict_do_nothing().returning(receipts.c.key)
_OLD = receipts.c.kept_since < NOW - bindparam("age", type_=BigInteger)
_KEY = receipts.c.workspace, receipts.c.key
_SOME_OLD = select(*_KEY).where(_OLD).limit(_BATCH).with_for_update(skip_locked=True)
_EXPIRE = delete(receipts).where(tuple_(*_KEY).in_(_SOME_OLD)).returning(receipts.c.key)


@dataclass(frozen=True)
class Receipt:
    """Used under the contact's lock, which makes a concurrent repeat wait for the first call's answer."""

    workspace: str
    key: str
    """Empty for a call that asked for no receipt."""
    digest: bytes = b""

    @classmethod
    def of_request(cls, workspace: str, request_id: str, *change: str) -> "Receipt":
        check_text("request_id", request_id, limits.REQUEST_ID)
        digest = hashlib.sha256(json.dumps(change).encode()).digest()
        return cls(workspace, request_id and f"request:{request_id}", digest)

    @classmethod
    def of_turn(cls, workspace: str, turn_id: str) -> "Receipt":
        check_text("turn_id", turn_id, limits.REQUEST_ID, required=True)
        return cls(workspace, f"turn:{turn_id}")

    async def find(self, transaction: Queries, contact_id: str, kind: type[Response]) -> Response | None:
        row = await transaction.row(_FIND, workspace=self.workspace, key=self.key) if self.key else None
        if row is None:
            return None
        if (row["contact_id"], row["digest"]) != (contact_id, self.digest):
            raise _reused()
        return kind.FromString(row["response"])

    async def answer(self, queries: Queries, kind: type[Response]) -> Response | None:
        """For a change that has deleted what would say whose it is."""
        row = await queries.row(_FIND, workspace=self.workspace, key=self.key) if self.key else None
        return kind.FromString(row["response"]) if row and row["digest"] == self.digest else None

    async def keep(self, transaction: Queries, contact_id: str, response: Message) -> None:
        values = {"workspace": self.workspace, "key": self.key, "contact_id": contact_id, "digest": self.digest}
        if self.key and not await transaction.row(_KEEP, **values, response=response.SerializeToString()):
            raise _reused()


async def expire(queries: Queries) -> None:
    while await queries.rows(_EXPIRE, age=_KEPT_FOR):
        pass


def _reused() -> AlreadyExists:
    return AlreadyExists("request_id: was used for another change; give each its own", reason="REQUEST_ID_REUSED")
