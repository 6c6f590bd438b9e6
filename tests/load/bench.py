"""What the scenarios share: their sizes, one PostgreSQL, one mock model, and a way to start each engine."""

import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.chaos.plan import DATABASE
from tests.load.engine import deployed, published
from tests.load.mock_model import MockModel
from tests.support.postgres import Postgres
from tests.support.stack import SERVICES


@dataclass(frozen=True)
class Sizes:
    conversations: int = 32
    turns: int = 10
    """Of each conversation, in one round."""
    rounds: int = 5

    short_history: int = 100
    long_history: int = 300
    longest_history: int = 3_000

    sale_turns: tuple = (5, 20, 60)

    model_seconds: float = 0.5
    replies: int = 50
    lessons: int = 3_000
    """The messages that come before a learning orchestrator is measured."""

    steady_conversations: int = 2_000
    steady_model_seconds: float = 2
    steady_rate: int = 50
    steady_seconds: float = 300
    soak_seconds: float = 1_500

    quiet_seconds: float = 60
    quiet_replies: int = 3
    ramp_rates: tuple = tuple(range(30, 1_001, 10))
    ramp_seconds: float = 30
    ramp_conversations: int = 500
    ramp_model_seconds: float = 0.5
    contacts: int = 100_000
    backed_up_contacts: tuple = (10_000, 100_000)
    calls: int = 300
    business_calls: int = 30
    imported_rows: int = 10_000

    passages: int = 50_000
    searches: int = 200
    searched_messages: tuple = (100_000, 1_000_000)

    flood_messages: int = 600
    flood_files: int = 6
    """Of each hostile kind."""

    crowd_follow_ups: int = 5_000
    crowd_refused: int = 100
    crowd_stalled: int = 50
    crowd_usual_seconds: float = 30
    idle_connections: int = 300
    idle_seconds: float = 30

    campaign_contacts: int = 10_000
    campaign_faults: tuple = (
        *(("kill", f"{service}-0") for service in ("router", "channels", "crm")),
        ("crash", DATABASE),
        *(("kill", f"{service}-0") for service in ("config", "router", "channels")),
        ("restart", DATABASE),
    )


QUICK = Sizes(
    conversations=3,
    turns=2,
    rounds=1,
    short_history=2,
    long_history=3,
    longest_history=25,
    sale_turns=(3,),
    model_seconds=0.02,
    replies=8,
    lessons=4,
    steady_conversations=10,
    steady_model_seconds=0.02,
    steady_rate=20,
    steady_seconds=1,
    soak_seconds=0.5,
    quiet_seconds=0,
    quiet_replies=1,
    ramp_rates=(10,),
    ramp_seconds=0.5,
    ramp_conversations=5,
    ramp_model_seconds=0.02,
    contacts=100,
    backed_up_contacts=(10,),
    calls=3,
    business_calls=1,
    imported_rows=20,
    passages=40,
    searches=3,
    searched_messages=(200,),
    flood_messages=4,
    flood_files=1,
    crowd_follow_ups=4,
    crowd_refused=1,
    crowd_stalled=1,
    crowd_usual_seconds=0,
    idle_connections=2,
    idle_seconds=0.1,
    campaign_contacts=100,
    campaign_faults=(("kill", "router-0"), ("restart", DATABASE)),
)


@dataclass(frozen=True)
class Bench:
    sizes: Sizes
    postgres: Postgres
    model: MockModel
    folder: Path
    peers: tuple = ()
    labelled: tuple = ()
    """Files of labelled conversations."""
    baseline: bool = False
    """Whether `money` also runs a released commit."""
    llama: str = ""
    """The URL of a llama.cpp server."""

    @property
    def postgres_peers(self):
        return [peer for peer in self.peers if not peer.on_sqlite]

    @property
    def sqlite_peers(self):
        return [peer for peer in self.peers if peer.on_sqlite]

    def deployment(self):
        """Four new processes on an empty database."""
        return deployed(tempfile.mkdtemp(dir=self.folder), self.postgres.new_database(), self.model.url)

    def deployment_with_channels(self):
        folder, url = tempfile.mkdtemp(dir=self.folder), self.postgres.new_database()
        return deployed(folder, url, self.model.url, services=(*SERVICES, "channels"))

    @asynccontextmanager
    async def repasse(self):
        async with self.deployment() as deployment, published(*deployment) as engine:
            yield engine

    @asynccontextmanager
    async def repasse_together(self, database_url=None):
        """`repasse serve`, by default on SQLite."""
        together = deployed(tempfile.mkdtemp(dir=self.folder), database_url, self.model.url, together=True)
        async with together as deployment, published(*deployment) as engine:
            yield engine

    def peer(self, peer, window=None):
        database = f"{tempfile.mkdtemp(dir=self.folder)}/db" if peer.on_sqlite else self.postgres.new_database()
        return peer.running(self.model.url, database, self.folder, window)
