"""`SearchMessages`."""

import time
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument
from ...runtime.paging import LARGEST_NUMBER, fitting, page_size, read_token, write_token
from ...runtime.rpc.peers import Peers
from ..conversations import messages
from ..teams import check_workspace
from ..validation import check_time
from . import index, storage
from .rules import words_to_find

_CATCH_UP_SECONDS = 1


@dataclass(frozen=True)
class SearchRpcs:
    database: Database
    peers: Peers

    async def SearchMessages(self, request: pb.SearchMessagesRequest) -> pb.SearchMessagesResponse:
        workspace, size, (start, end) = request.workspace, page_size(request.page_size), _period_of(request)
        response = pb.SearchMessagesResponse(incomplete=not await self._catch_up(workspace))
        words = words_to_find(workspace, request.query)
        ids, rest = await storage.find(self.database, words, start, end, size) if words else ([], None)
        if not (rows := await storage.messages_of(self.database, workspace, ids)):
            await check_workspace(self.peers, workspace)
        found = await messages.with_delivery_states(self.database, rows)
        if (count := fitting(found)) < len(found):
            rest = rows[count - 1]["id"]
        for row, message in zip(rows[:count], found, strict=False):
            response.results.add(
                message=message,
                conversation_id=row["conversation_id"],
                contact_id=row["contact_id"],
                address=row["address"],
            )
        response.next_page_token = "" if rest is None else write_token((rest,))
        return response

    async def _catch_up(self, workspace: str) -> bool:
        """So that a message is found as soon as it is stored. A long backlog is left to the job."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while await index.add_some(self.database, workspace):
            if time.monotonic() > deadline:
                return False
        return True


def _period_of(request: pb.SearchMessagesRequest) -> tuple[int, int]:
    check_time("start_time", request.start_time)
    check_time("end_time", request.end_time)
    start = request.start_time.ToMicroseconds()
    end = request.end_time.ToMicroseconds() if request.HasField("end_time") else LARGEST_NUMBER
    if end <= start:
        raise InvalidArgument.at("end_time", "must be after start_time")
    return start, min(end, *read_token(request.page_token, (end,)))
