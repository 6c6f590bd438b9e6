"""Fills a database in SQL, with copies of a contact that was played for real. Playing them all would take hours."""

from contextlib import asynccontextmanager

import asyncpg

from repasse.crm.storage import tables as crm
from repasse.router.conversations.tables import conversations, messages
from repasse.router.turns.tables import turns


def _own(column):
    return f"t.{column} || '-' || copy.number"


def _later(column):
    return f"t.{column} + copy.number"


_ID = {"id": _own("id")}
_CONTACT = {"contact_id": _own("contact_id")}
_ADDRESS = {"address": "copy.address"}
_IN_CONVERSATION = {**_ID, "conversation_id": _own("conversation_id")}
_REQUEST = {"request_key": "sha256(t.request_key || int8send(copy.number))"}
_NEXT_MOVE = "(SELECT max(position) FROM crm_moves) + copy.number"

# For each table, the column that ties a row to the contact, and what differs in a copy.
_CRM = (
    (crm.contacts, "id", _ID),
    (crm.identities, "contact_id", {**_CONTACT, **_ADDRESS, "key": "copy.address"}),
    (crm.contact_tags, "contact_id", _CONTACT),
    (crm.deals, "contact_id", {**_ID, **_CONTACT, "move_time": _later("move_time")}),
    (crm.moves, "contact_id", {**_CONTACT, "deal_id": _own("deal_id"), "position": _NEXT_MOVE}),
)
_ROUTER = (
    (conversations, "id", {**_ID, **_CONTACT, **_ADDRESS, "last_message_at": _later("last_message_at")}),
    (messages, "conversation_id", {**_IN_CONVERSATION, **_ADDRESS, **_REQUEST}),
    (turns, "conversation_id", _IN_CONVERSATION),
)
_COUNT_MOVES = (
    "UPDATE crm_workspaces w SET last_position = (SELECT max(position) FROM crm_moves WHERE workspace = w.workspace)"
)


@asynccontextmanager
async def connected(database_url):
    connection = await asyncpg.connect(database_url)
    try:
        yield connection
    finally:
        await connection.close()


async def copy_contact(database_url, workspace, source, addresses):
    """Gives each address a contact, a deal and a conversation like those of `source`. A source is copied only once."""
    async with connected(database_url) as connection:
        conversation_id, contact_id = await connection.fetchrow(
            "SELECT id, contact_id FROM router_conversations WHERE workspace = $1 AND address = $2", workspace, source
        )
        for tables, owner in ((_CRM, contact_id), (_ROUTER, conversation_id)):
            for table in tables:
                await connection.execute(_statement(*table), owner, addresses)
        await connection.execute(_COUNT_MOVES)


async def settle(database_url):
    """Does now what PostgreSQL would otherwise do in the middle of a measurement."""
    async with connected(database_url) as connection:
        await connection.execute("VACUUM ANALYZE")
        await connection.execute("CHECKPOINT")


def _statement(table, owner, changes):
    """The copies take turns, row by row, so that a conversation lies scattered over the table, as in real use."""
    names = [column.name for column in table.columns]
    columns = ", ".join(f'"{name}"' for name in names)
    values = ", ".join(changes.get(name, f't."{name}"') for name in names)
    return (
        f"INSERT INTO {table.name} ({columns}) SELECT {values} "
        f"FROM {table.name} t, unnest($2::text[]) WITH ORDINALITY AS copy(address, number) "
        f"WHERE t.{owner} = $1 ORDER BY t.ctid, copy.number"
    )
