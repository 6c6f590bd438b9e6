"""A chat is a contact in the sandbox twin, whose address stands in the page's URL. The console stores nothing of it."""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from starlette.responses import Response

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import ListVersionsRequest, PublishSandboxRequest
from repasse.v1.crm_pb2 import ACTOR_KIND_FOLLOW_UP, Contact, GetContactRequest, ListDealMovesRequest
from repasse.v1.turn_pb2 import APPROVAL_STATE_APPROVED, TURN_STATUS_PENDING, Turn
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...runtime.workspaces import COPY_OF, sandbox_of
from ..endpoints import RequestContext
from ..rendering import url
from ..sessions import LIFETIME_SECONDS, set_cookie

_COOKIE = "repasse_chat"
_MESSAGES = 200
_TRAILS = 10
_MOVES = 500


class Chat(NamedTuple):
    version: int
    """0 is the draft."""
    agent: str
    address: str
    writes: bool = False
    """Whether the tools that write are really called."""

    @classmethod
    def of(cls, context: RequestContext) -> "Chat":
        return cls(
            context.number("version"), context.text("agent"), context.text("chat"), context.text("writes") == "true"
        )

    @property
    def fields(self) -> dict[str, object]:
        return {
            "version": self.version,
            "agent": self.agent,
            "chat": self.address,
            "writes": "true" if self.writes else "",
        }

    def url(self, *more: str, **query: object) -> str:
        return url("playground", *more, **self.fields, **query)


def remember(context: RequestContext, chat: Chat, response: Response) -> None:
    value = urlencode({**chat.fields, "of": _sign_in_of(context)})
    set_cookie(context.request, response, _COOKIE, value, LIFETIME_SECONDS)


def remembered(context: RequestContext) -> Chat | None:
    """The last chat that this sign-in started. Another in the same browser has its own."""
    with suppress(KeyError, ValueError):
        values = {name: value for name, [value] in parse_qs(context.request.cookies[_COOKIE]).items()}
        if values["of"] == _sign_in_of(context):
            return Chat(int(values["version"]), values.get("agent", ""), values["chat"], "writes" in values)
    return None


def _sign_in_of(context: RequestContext) -> str:
    return hashlib.sha256(context.session.csrf.encode()).hexdigest()[:16]


def in_twin(context: RequestContext) -> RequestContext:
    return replace(context, session=replace(context.session, workspace=sandbox_of(context.workspace)))


async def publish(context: RequestContext, chat: Chat) -> WorkspaceFile:
    """Comes before each action, as the twin is shared: someone else may have tried another version in it."""
    request = PublishSandboxRequest(workspace=context.workspace, version=chat.version, keep_follow_ups=True)
    return (await context.api.config.PublishSandbox(request)).version.file


@dataclass
class History:
    contact: Contact = field(default_factory=Contact)
    conversation: pb.Conversation = field(default_factory=pb.Conversation)
    messages: list[pb.Message] = field(default_factory=list)
    turns: list[tuple[pb.Message | None, Turn]] = field(default_factory=list)
    """Each with the message that it answers. A follow-up has none."""
    unanswered: pb.Message | None = None
    """The first message that has no outcome yet."""
    versions: dict[str, str] = field(default_factory=dict)
    """By each turn's id, the number of the version that it ran on, or an empty text for the draft."""

    @property
    def is_calling(self) -> bool:
        """A call was approved, and has no outcome yet."""
        return any(approval.state == APPROVAL_STATE_APPROVED for approval in self.conversation.approvals)


async def history_of(context: RequestContext, chat: Chat) -> History:
    history = await messages_of(twin := in_twin(context), chat)
    with suppress(errors.NotFound):
        request = GetContactRequest(workspace=twin.workspace, address=chat.address)
        history.contact = (await twin.api.crm.GetContact(request)).contact
    if history.messages:
        await _add_turns(twin, history)
        copies = (await twin.api.config.ListVersions(ListVersionsRequest(workspace=twin.workspace))).versions
        origins = {copy.number: copy.comment.removeprefix(COPY_OF) for copy in copies}
        history.versions = {turn.id: origins[turn.version] for _, turn in history.turns if turn.version in origins}
    return history


async def messages_of(twin: RequestContext, chat: Chat) -> History:
    router, history = twin.api.router, History()
    with suppress(errors.NotFound):
        listing = await router.ListConversations(
            pb.ListConversationsRequest(workspace=twin.workspace, address=chat.address)
        )
        if own := [each for each in listing.conversations if each.agent_id == chat.agent]:
            whole = pb.GetConversationRequest(workspace=twin.workspace, conversation_id=own[0].id)
            history.conversation = (await router.GetConversation(whole)).conversation
            request = pb.ListMessagesRequest(
                workspace=twin.workspace, conversation_id=own[0].id, newest_first=True, page_size=_MESSAGES
            )
            history.messages = (await router.ListMessages(request)).messages[::-1]
    return history


async def _add_turns(twin: RequestContext, history: History) -> None:
    async def turn_of(**which: str) -> Turn:
        with suppress(errors.NotFound):
            return (await twin.api.router.GetTurn(pb.GetTurnRequest(workspace=twin.workspace, **which))).turn
        return Turn()

    asked = [message for message in history.messages if message.author == pb.AUTHOR_CONTACT][-_TRAILS:]
    answers = await asyncio.gather(*(turn_of(request_id=message.request_id) for message in asked))
    shown = {message.turn_id for message in history.messages}
    for message, turn in zip(asked, answers, strict=True):
        # A turn that ended after the messages were read counts as running, or the page would never show its reply.
        if turn.status == TURN_STATUS_PENDING or (turn.replies and turn.id not in shown):
            history.unanswered = history.unanswered or message
        elif turn.id or turn.status:
            history.turns.append((message, turn))
    # A follow-up may only move the deal, and write nothing.
    request = ListDealMovesRequest(workspace=twin.workspace, contact_id=history.contact.id, page_size=_MOVES)
    moves = (await twin.api.crm.ListDealMoves(request)).moves
    since = history.messages.index(asked[0]) if asked else 0
    others = [move.actor.turn_id for move in moves if move.actor.kind == ACTOR_KIND_FOLLOW_UP][-_TRAILS:]
    others += [message.turn_id for message in history.messages[since:]][-_TRAILS:]
    ids = set(others) - {"", *(turn.id for turn in answers)}
    history.turns += [(None, turn) for turn in await asyncio.gather(*(turn_of(id=id_) for id_ in ids)) if turn.id]
    history.turns = sorted(history.turns, key=lambda pair: pair[1].end_time.ToMicroseconds())[-_TRAILS:]
