"""The RPCs by which people raise, read and resolve flags."""

import asyncio
import hashlib
from dataclasses import dataclass, replace

from repasse.v1 import flags_pb2 as pb

from ...runtime.auth import CALLER
from ...runtime.database import Database, Queries
from ...runtime.errors import Aborted, FailedPrecondition, InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.paging import fitting, page_size, read_token, write_token
from ...runtime.rpc.peers import Peers
from ...team import limits
from ..conversations import messages
from ..conversations import storage as conversations
from ..conversations.state import State
from ..events import storage as events
from ..teams import check_workspace
from ..turns import storage as turns
from ..turns.claim import MESSAGES_PER_TURN
from . import rules, storage

_MAX_PAGE = 100
_KINDS = [kind for kind in pb.FlagKind.values() if kind]


@dataclass(frozen=True)
class FlagRpcs:
    database: Database
    peers: Peers

    async def FlagMessage(self, request: pb.FlagMessageRequest) -> pb.FlagMessageResponse:
        check_text("message_id", request.message_id, limits.REQUEST_ID, required=True)
        check_text("note", request.note, limits.TRAIL_TEXT)
        check_text("better_reply", request.better_reply, limits.NOTE)
        check_text("author", request.author, limits.NAME)
        workspace, id_, caller = request.workspace, request.message_id, CALLER.get()
        author = caller.signature(request.author)
        async with self.database.transaction() as transaction:
            owner = (await messages.conversations_of(transaction, [id_])).get(id_, "")
            state = await conversations.get(transaction, owner, lock=True)
            is_own = state and state.workspace == workspace and state.contact_id
            if not (state and is_own and (reply := await messages.lock(transaction, id_))):
                raise NotFound(f"no conversation has a message with the id {id_!r}", reason="MESSAGE_NOT_FOUND")
            if (stored := await turns.with_recording(transaction, workspace, reply.turn_id)) is None:
                raise FailedPrecondition("only a reply of the team's can be flagged", reason="NOT_A_REPLY")
            unanswered = replace(state, answered_through=stored.after)
            asked = await messages.pending(transaction, unanswered, stored.through, MESSAGES_PER_TURN)
            flag = pb.Flag(
                id="flag_" + hashlib.sha256(f"{id_} {author}".encode()).hexdigest()[:30],
                kind=pb.FLAG_KIND_REPLY,
                turn_id=reply.turn_id,
                message_id=id_,
                agent=reply.agent,
                question=rules.quoted(one.message for one in asked),
                reply=rules.quoted([reply]),
                note=request.note,
                better_reply=request.better_reply,
                author=author,
            )
            await storage.replace(transaction, state, flag, stored.through)
            _announce(transaction, state, flag, "open")
        return pb.FlagMessageResponse(flag=flag)

    async def GetFlag(self, request: pb.GetFlagRequest) -> pb.GetFlagResponse:
        flag = await self._flag(request.workspace, request.id)
        group = rules.raised_until(await self._group_of(request.workspace, flag), flag.create_time)
        return pb.GetFlagResponse(flag=rules.standing_for(group, flag))

    async def ListFlags(self, request: pb.ListFlagsRequest) -> pb.ListFlagsResponse:
        if request.kind not in pb.FlagKind.values():
            raise InvalidArgument.at("kind", "is not a kind of flag")
        size, (start,) = min(page_size(request.page_size), _MAX_PAGE), read_token(request.page_token, (0,))
        listed = (await asyncio.to_thread(rules.ranked, await self._listed(request)))[start:]
        page = listed[: fitting(listed[:size])]
        token = write_token((start + len(page),)) if len(listed) > len(page) else ""
        return pb.ListFlagsResponse(flags=page, next_page_token=token)

    async def ResolveFlag(self, request: pb.ResolveFlagRequest) -> pb.ResolveFlagResponse:
        workspace, flag = request.workspace, await self._flag(request.workspace, request.id)
        group = await self._group_of(workspace, flag)
        if request.HasField("seen_create_time"):
            group = rules.raised_until(group, request.seen_create_time)
        async with self.database.transaction() as transaction:
            # `FlagMessage` replaces a flag under this lock.
            state = await conversations.get(transaction, flag.conversation_id, lock=True)
            if request.HasField("seen_create_time"):
                stored = await storage.get(transaction, workspace, flag.id)
                if stored and stored.create_time != request.seen_create_time:
                    raise Aborted("its author has replaced the flag; read it again")
            resolved = await storage.resolve(transaction, workspace, [one.id for one in group], CALLER.get().name)
            if resolved and state:
                _announce(transaction, state, flag, "resolved")
        return pb.ResolveFlagResponse(flag=await self._flag(workspace, flag.id), resolved=resolved)

    async def _group_of(self, workspace: str, flag: pb.Flag) -> list[pb.Flag]:
        """It and the questions that a list shows with it, oldest first."""
        if flag.kind != pb.FLAG_KIND_UNANSWERED:
            return [flag]
        unanswered = await storage.latest(
            self.database, workspace, flag.kind, is_open=not flag.HasField("resolve_time")
        )
        groups = await asyncio.to_thread(rules.grouped, unanswered)
        return next((group for group in groups if any(one.id == flag.id for one in group)), [flag])

    async def _flag(self, workspace: str, id_: str) -> pb.Flag:
        if (flag := await storage.get(self.database, workspace, id_)) is None:
            raise NotFound(f"no flag has the id {id_[:100]!r}", reason="FLAG_NOT_FOUND")
        return flag

    async def _listed(self, request: pb.ListFlagsRequest) -> list[pb.Flag]:
        workspace, kinds = request.workspace, [request.kind] if request.kind else _KINDS
        if request.conversation_id:
            family = await conversations.named(self.database, workspace, request.conversation_id)
            every = await storage.of_conversations(self.database, [state.id for state in family])
            return [one for one in every if one.kind in kinds and one.HasField("resolve_time") == request.resolved]
        await check_workspace(self.peers, workspace)
        each = [await storage.latest(self.database, workspace, kind, is_open=not request.resolved) for kind in kinds]
        return [flag for flags in each for flag in flags]


def _announce(transaction: Queries, owner: State, flag: pb.Flag, state: str) -> None:
    whose = events.Owner(owner.workspace, owner.contact_id or "", owner.id)
    whose.emit(transaction, "flag.updated", flag_id=flag.id, state=state)
