"""Reads a real conversation through the API, with its turns and its deal's moves."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from repasse.v1 import config_pb2 as config
from repasse.v1 import router_pb2 as router
from repasse.v1.crm_pb2 import ACTOR_KIND_FOLLOW_UP, Contact, DealMove, GetContactRequest, ListDealMovesRequest
from repasse.v1.replay_pb2 import ExplainTurnRequest
from repasse.v1.turn_pb2 import Turn

from ...client import Client, NotFound
from ...client.client import pages
from ...runtime.workspaces import sandbox_of
from ...team.agents import find_root
from ...team.folding import fold
from ..failures import CommandError
from .team_names import TeamNames

MAX_MESSAGES = 200
_AT_ONCE = 8


@dataclass(frozen=True)
class Past:
    team_names: TeamNames
    """Today's team."""
    conversation: router.Conversation
    contact: Contact
    messages: list[router.Message]
    """The latest, oldest first."""
    whole: bool
    outcomes: dict[str, Turn]
    """By the request id of a contact's message."""
    unprompted: list[Turn]
    moves: list[DealMove]
    first_read: Contact | None
    """The contact as the first of the turns read it, if that turn recorded it."""


async def fetch(client: Client, id_: str, workspace: str, last: Turn | None = None) -> Past:
    """With `last`, it ends on that turn."""
    workspace, conversation = await _find(client, id_, workspace)
    file = (await client.config.GetVersion(config.GetVersionRequest(workspace=workspace))).version.file
    if (root := find_root(file, conversation.agent_id)) is None:
        raise CommandError(f"the conversation's root agent, {conversation.agent_id!r}, is no longer in the workspace")
    found = await client.crm.GetContact(GetContactRequest(workspace=workspace, contact_id=conversation.contact_id))

    messages: list[router.Message] = []
    listing = router.ListMessagesRequest(
        workspace=workspace, conversation_id=id_, newest_first=True, page_size=MAX_MESSAGES + 1
    )
    async for page in pages(client.router.ListMessages, listing):
        messages += (one for one in page.messages if last is None or not _is_after(last, one))
        if len(messages) > MAX_MESSAGES:
            break
    whole, messages = len(messages) <= MAX_MESSAGES, messages[:MAX_MESSAGES][::-1]

    moves: list[DealMove] = []
    asked = ListDealMovesRequest(workspace=workspace, contact_id=found.contact.id, page_size=500)
    while (listed := await client.crm.ListDealMoves(asked)).moves:
        moves += (move for move in listed.moves if fold(move.funnel) == fold(root.funnel))
        asked.cursor = listed.cursor

    places = asyncio.Semaphore(_AT_ONCE)

    read: dict[str, Contact] = {}

    async def turn(**which: str) -> Turn:
        async with places:
            with suppress(NotFound):
                found = (await client.router.GetTurn(router.GetTurnRequest(workspace=workspace, **which))).turn
                if not found.trail:
                    return found
                whole = await client.router.ExplainTurn(ExplainTurnRequest(workspace=workspace, turn_id=found.id))
                if whole.HasField("contact"):
                    read[found.id] = whole.contact
                return whole.turn
        return Turn()

    request_ids = [message.request_id for message in messages if message.author == router.AUTHOR_CONTACT]
    outcomes = dict(zip(request_ids, await asyncio.gather(*(turn(request_id=one) for one in request_ids)), strict=True))
    # A follow-up that wrote nothing is known only by its move.
    others = {message.turn_id for message in messages}
    others |= {move.actor.turn_id for move in moves if move.actor.kind == ACTOR_KIND_FOLLOW_UP}
    others -= {"", *(outcome.id for outcome in outcomes.values())}
    unprompted = [
        one for one in await asyncio.gather(*(turn(id=one) for one in others)) if one.conversation_id == conversation.id
    ]
    if last is not None:
        # A message that came while the turn ran is a later turn's.
        later = {id_ for id_, one in outcomes.items() if one.id > last.id}
        messages = [message for message in messages if message.request_id not in later]
        unprompted = [one for one in unprompted if one.end_time.ToMicroseconds() <= last.end_time.ToMicroseconds()]
        unprompted += [last] * all(one.id != last.id for one in (*unprompted, *outcomes.values()))
    first = read.get(outcomes[request_ids[0]].id) if request_ids else None
    return Past(TeamNames(file, root), conversation, found.contact, messages, whole, outcomes, unprompted, moves, first)


def _is_after(turn: Turn, message: router.Message) -> bool:
    return message.turn_id != turn.id and message.create_time.ToMicroseconds() > turn.end_time.ToMicroseconds()


async def workspaces_to_try(client: Client, workspace: str) -> list[str]:
    """An id is unique, so with no workspace it is looked for in all. The playground's sandbox is included."""
    names = [workspace]
    if not workspace:
        listed = pages(client.config.ListWorkspaces, config.ListWorkspacesRequest())
        names = [one.name async for page in listed for one in page.workspaces]
    return list(dict.fromkeys([*names, *map(sandbox_of, names)]))


async def _find(client: Client, id_: str, workspace: str) -> tuple[str, router.Conversation]:
    for name in await workspaces_to_try(client, workspace):
        with suppress(NotFound):
            request = router.GetConversationRequest(workspace=name, conversation_id=id_)
            return name, (await client.router.GetConversation(request)).conversation
    raise CommandError(f"no conversation has the id {id_[:100]!r}{f' in {workspace!r}' if workspace else ''}")
