"""Turns a workspace's identical copies into a year of business: names, ads, deals that moved, a queue and a ledger."""

from repasse.crm.rules.names import key_of
from repasse.team.spending import Counts
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, STAGE_KIND_WON
from tests.load import workload
from tests.load.copies import connected
from tests.load.engine import STAGE

RARE_NAME, TAG = "zuleica", "vip"
# One deal in so many reaches each.
LATER_STAGES = (("Qualified", STAGE_KIND_OPEN, 2), ("Proposal", STAGE_KIND_OPEN, 4), ("Won", STAGE_KIND_WON, 8))
_FIRST_NAMES = ["maria", "jose", "ana", "joao", "antonio", "francisca", "carlos", "paulo", "adriana", "lucas", "marcia"]
_SURNAMES = ["silva", "santos", "oliveira", "souza", "rodrigues", "ferreira", "alves"]
_ADS = [MessageSource(kind="ad", id=str(ad), title=f"Campaign {ad}").SerializeToString() for ad in range(20)]
_HOUR = 3_600_000_000
_EXECUTORS = 8

# The contact that sorts first is the oldest, and the last that a search reaches.
_NUMBER = f"""
    CREATE TEMPORARY TABLE numbered AS SELECT id, (row_number() OVER (ORDER BY id) - 1)::int AS n,
        create_time - 24 * {_HOUR}
            - (row_number() OVER (ORDER BY id DESC) - 1) * (364 * 24 * {_HOUR} / count(*) OVER ()) AS born
    FROM crm_contacts WHERE workspace = $1
"""
_NAME = """
    UPDATE crm_contacts c SET name = named.name, folded_name = named.name, create_time = born,
        source = CASE WHEN n % 3 = 0 THEN ($4::bytea[])[1 + n % cardinality($4)] END
    FROM numbered, LATERAL (
        SELECT CASE WHEN n = 0 THEN $3 ELSE ($1::text[])[1 + n % cardinality($1)] END
            || ' ' || ($2::text[])[1 + n % cardinality($2)] AS name
    ) named WHERE c.id = numbered.id
"""
_DATE_OPENINGS = "UPDATE crm_moves SET move_time = born FROM numbered WHERE contact_id = numbered.id"
_DATE_DEALS = "UPDATE crm_deals SET create_time = born, move_time = born FROM numbered WHERE contact_id = numbered.id"
_MOVE = f"""
    WITH moved AS (
        UPDATE crm_deals SET stage = $1, kind = $2, move_time = move_time + {_HOUR}, value_cents = 100 * n,
            close_time = CASE $2::integer WHEN {STAGE_KIND_WON} THEN move_time + {_HOUR} END
        FROM numbered WHERE contact_id = numbered.id AND n % $3 = 0 RETURNING crm_deals.*, n
    )
    INSERT INTO crm_moves (workspace, position, contact_id, deal_id, funnel, from_stage, stage, actor, move_time)
    SELECT moved.workspace, (SELECT max(position) FROM crm_moves) + 1 + n, contact_id, id, f.name, $4, $5, '', move_time
    FROM moved JOIN crm_funnels f ON (f.workspace, f.key) = (moved.workspace, moved.funnel)
"""
_COUNT_MOVES = "UPDATE crm_workspaces SET last_position = (SELECT max(position) FROM crm_moves) WHERE workspace = $1"
_TAG = """
    WITH made AS (INSERT INTO crm_tags (workspace, key, name) VALUES ($1, $2, $2))
    INSERT INTO crm_contact_tags (workspace, contact_id, tag) SELECT $1, id, $2 FROM numbered WHERE n % 10 = 0
"""
_QUEUE = """
    UPDATE router_conversations SET queued_at = born, queue_reason = 2,
        unread = true, assignee = CASE WHEN n % 3 = 0 THEN '' ELSE 'attendant ' || n % 7 END
    FROM numbered WHERE contact_id = numbered.id AND n % 20 = 1
"""
_SPEND = f"""
    INSERT INTO router_ledger (workspace, period, agent, model, line, {", ".join(Counts._fields)})
    SELECT $1, (current_date - age)::text, agent, $3, concat(agent, executor),
        {", ".join("100" for _ in Counts._fields)}
    FROM generate_series(0, 364) age, unnest($2::text[]) agent, generate_series(1, {_EXECUTORS}) executor
"""
_COUNTS = """
    SELECT (SELECT count(*) FROM numbered) AS contacts, (SELECT count(*) FROM crm_moves WHERE workspace = $1) AS moves,
        count(*) AS messages, count(DISTINCT c.id) FILTER (WHERE queued_at IS NOT NULL) AS waiting
    FROM router_messages m JOIN router_conversations c ON c.id = m.conversation_id WHERE c.workspace = $1
"""


async def spread(database_url, workspace):
    """Gives how much is stored."""
    async with connected(database_url) as connection:
        await connection.execute(_NUMBER, workspace)
        await connection.execute("ANALYZE numbered, crm_contacts, crm_deals, crm_moves, router_conversations")
        await connection.execute(_NAME, _FIRST_NAMES, _SURNAMES, RARE_NAME, _ADS)
        await connection.execute(_DATE_OPENINGS)
        await connection.execute(_DATE_DEALS)
        before = STAGE
        for name, kind, one_in in LATER_STAGES:
            await connection.execute(_MOVE, key_of(name), kind, one_in, before, name)
            before = name
        await connection.execute(_COUNT_MOVES, workspace)
        await connection.execute(_TAG, workspace, TAG)
        await connection.execute(_QUEUE)
        await connection.execute(_SPEND, workspace, ["triage", *workload.SPECIALISTS], f"mock/{workload.MODEL}")
        return dict(await connection.fetchrow(_COUNTS, workspace))
