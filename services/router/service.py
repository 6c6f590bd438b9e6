"""The router service: who speaks next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from repasse.internal.v1 import ledger_pb2
from repasse.v1 import router_pb2

from ..runtime.auth import Authorizer
from ..runtime.database import open_database
from ..runtime.events.retention import Retention
from ..runtime.retry import repeat
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.tally import FLUSH_SECONDS
from .conversations.resolver import ConversationResolver
from .deliveries.expiry import Expiry
from .deliveries.outbox import Outbox
from .events import storage as events
from .events.feed import GATHER_SECONDS, Feed
from .follow_ups.deal_moves import Upkeep
from .learning.decisions import Decisions
from .learning.job import Trainings
from .learning.predictors import Predictors
from .learning.rules import TRAINING_JOB
from .media import transcripts
from .media.decoding import Decoders
from .media.files import Files
from .media.object_store import MediaStore
from .media.transcription import Transcriber
from .media.transcription_job import Transcriptions
from .media.vision import Vision
from .privacy import retention
from .privacy.maintenance import expiring
from .rpcs import Rpcs
from .runner import Runner
from .summaries.job import Summaries
from .summaries.rules import SUMMARY_JOB
from .turns.attachments import Attachments
from .turns.backlog import Backlog
from .turns.executor import executor_over
from .turns.intake import Intake
from .turns.leases import Leases
from .turns.outages import Outages
from .turns.scheduler import Scheduler
from .turns.waiters import Waiters
from .turns.worker import TurnWorker
from .usage.ledger import Ledger
from .webhooks.dispatcher import Webhooks

MIGRATIONS = Path(__file__).with_name("migrations")
_POLL_SECONDS = 0.2
# Well inside the second for which a key, a version and a backlog's count are trusted.
_RENEW_SECONDS = 0.4
# Someone is waiting for a preview, and a job is tried again, so nothing is lost if either fails.
_PREVIEW_RETRY_SECONDS = 2


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    async with open_database(settings, "router", MIGRATIONS) as database:
        ledger = Ledger(database, peers.versions)
        leases, waiters = Leases(database, settings.lease_seconds), Waiters(database)
        outbox = Outbox(database, peers.versions, settings.delivery_expiry_seconds)
        expiry = Expiry(database, peers.versions, settings.delivery_expiry_seconds)
        outages = Outages(database)
        files = Files(database, peers, MediaStore(settings))
        decoders = Decoders()
        transcriber = Transcriber(database, peers, ledger, files, decoders, settings.turn_deadline_seconds)
        attachments = Attachments(transcriber, Vision(database, files, decoders))
        predictors, decisions = Predictors(database, settings.learn_every), Decisions(database)
        trainings = Trainings(database, peers.versions, settings.learn_every)
        worker = TurnWorker(
            settings, database, peers, leases, waiters, outbox, outages, attachments, ledger, predictors, decisions
        )
        scheduler = Scheduler(database, worker.take_turn, settings.max_turns_in_flight)
        backlog = Backlog(database, settings.max_unanswered_messages)
        resolver = ConversationResolver(database, peers)
        intake = Intake(database, peers, resolver, backlog, scheduler, worker, files)
        executor = executor_over(peers, ledger, _PREVIEW_RETRY_SECONDS)
        feed = Feed(database, peers)
        webhooks = Webhooks(database, peers, settings, feed)
        old_events = Retention(database, events.WRITER, feed.numbering, peers.versions)
        rpcs = Rpcs(
            database,
            peers,
            executor,
            resolver,
            intake,
            scheduler,
            leases,
            waiters,
            outbox,
            files,
            feed,
            webhooks,
            ledger,
            predictors,
            decisions,
        )
        upkeep_seconds = settings.lease_seconds / 3
        upkeep = Upkeep(database, peers, upkeep_seconds)
        jobs = Runner(
            database,
            {
                SUMMARY_JOB: Summaries(database, peers.versions, executor).kind,
                TRAINING_JOB: trainings.kind,
                retention.JOB: expiring(database, peers.versions),
                transcripts.JOB: Transcriptions(database, peers.versions, transcriber).kind,
            },
        )

        async def resume_waiting_turns() -> None:
            await outages.resume_some(scheduler.wake)

        async def drain() -> None:
            await scheduler.drain(settings.shutdown_seconds)
            outbox.close()
            feed.close()
            # On PostgreSQL another replica answers the calls that still wait. SQLite has no other.
            if not settings.database_url:
                waiters.close()

        chores = [
            asyncio.create_task(repeat(scheduler.poll, _POLL_SECONDS)),
            asyncio.create_task(repeat(waiters.poll, _POLL_SECONDS)),
            asyncio.create_task(repeat(resume_waiting_turns, _RENEW_SECONDS)),
            asyncio.create_task(repeat(jobs.poll, _RENEW_SECONDS)),
            asyncio.create_task(repeat(peers.recheck, _RENEW_SECONDS)),
            asyncio.create_task(repeat(ledger.watch_caps, _RENEW_SECONDS)),
            asyncio.create_task(repeat(ledger.tally.flush, FLUSH_SECONDS)),
            asyncio.create_task(repeat(decisions.tally.flush, FLUSH_SECONDS)),
            asyncio.create_task(repeat(backlog.recount, _RENEW_SECONDS)),
            asyncio.create_task(repeat(predictors.renew, _RENEW_SECONDS)),
            asyncio.create_task(repeat(trainings.ask_for_due_checks, upkeep_seconds)),
            asyncio.create_task(repeat(upkeep.tend_workspaces, upkeep_seconds)),
            asyncio.create_task(repeat(upkeep.mend_queue, upkeep_seconds)),
            asyncio.create_task(repeat(expiry.sweep, upkeep_seconds)),
            asyncio.create_task(repeat(files.sweep, upkeep_seconds)),
            asyncio.create_task(repeat(feed.watch_router, GATHER_SECONDS)),
            asyncio.create_task(repeat(feed.watch_crm, GATHER_SECONDS)),
            asyncio.create_task(repeat(webhooks.dispatch, GATHER_SECONDS)),
            asyncio.create_task(repeat(webhooks.measure, upkeep_seconds)),
            asyncio.create_task(repeat(old_events.sweep, upkeep_seconds)),
            asyncio.create_task(repeat(upkeep.measure, upkeep_seconds)),
        ]
        try:
            descriptor = router_pb2.DESCRIPTOR.services_by_name["RouterService"]
            authorizer = Authorizer(settings, peers.caller_of_key)
            reports = Api(ledger_pb2.DESCRIPTOR.services_by_name["LedgerService"], ledger, authorizer)
            yield Service([Api(descriptor, rpcs, authorizer), reports], drain, database.is_ready)
        finally:
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)
            await jobs.stop()
            await webhooks.stop()
            await scheduler.drain(0)
            await asyncio.gather(ledger.tally.flush_last(), decisions.tally.flush_last())
