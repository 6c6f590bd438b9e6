"""The router service: who speaks next. Each feature registers its own loops and jobs as it is built."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from repasse.internal.v1 import ledger_pb2, router_service_pb2
from repasse.v1 import router_pb2

from ..runtime.auth import Authorizer
from ..runtime.cache import RENEW_SECONDS
from ..runtime.database import open_database
from ..runtime.jobs import Runner
from ..runtime.rpc.handlers import Api
from ..runtime.rpc.peers import Peers
from ..runtime.rpc.server import Service
from ..runtime.settings import Settings
from ..runtime.tasks import Tasks
from .approvals.job import ApprovalJobs
from .approvals.rpcs import ApprovalRpcs
from .campaigns.job import CampaignJobs
from .campaigns.rpcs import CampaignRpcs
from .conversations.contact_rpcs import ContactRpcs
from .conversations.internal_rpcs import ConversationInternalRpcs
from .conversations.resolver import ConversationResolver
from .conversations.rpcs import ConversationRpcs
from .deliveries.expiry import Expiry
from .deliveries.outbox import Outbox
from .events.feed import Feed
from .flags.rpcs import FlagRpcs
from .follow_ups.deal_moves import DealMoves
from .follow_ups.rpcs import FollowUpRpcs
from .learning.decisions import Decisions
from .learning.job import Trainings
from .learning.predictors import Predictors
from .learning.rpcs import LearningRpcs
from .media.decoding import Decoders
from .media.files import Files
from .media.object_store import MediaStore
from .media.rpcs import MediaRpcs
from .media.transcription import Transcriber, Transcriptions
from .media.vision import Vision
from .previews.rpcs import PreviewRpcs
from .privacy.maintenance import Maintenance
from .privacy.rpcs import PrivacyRpcs
from .prompts.caching import cache_seconds_in
from .queue.assignment import gather_stranded
from .queue.rpcs import QueueRpcs
from .replay.replayer import Replayer
from .replay.rpcs import ReplayRpcs
from .search.rpcs import SearchRpcs
from .summaries.job import Summaries
from .tables import JOBS
from .turns.attachments import Attachments
from .turns.backlog import Backlog
from .turns.executor import executor_over
from .turns.intake import Intake
from .turns.leases import Leases
from .turns.outages import Outages
from .turns.rpcs import TurnRpcs
from .turns.scheduler import Scheduler
from .turns.waiters import Waiters
from .turns.worker import TurnWorker
from .usage.capped import CappedConversations
from .usage.ledger import Ledger
from .usage.rpcs import UsageRpcs
from .webhooks.dispatcher import Webhooks

MIGRATIONS = Path(__file__).with_name("migrations")
# Someone is waiting for a preview, and a job is tried again, so nothing is lost if either fails.
_PREVIEW_RETRY_SECONDS = 2


@asynccontextmanager
async def open_service(settings: Settings, peers: Peers) -> AsyncIterator[Service]:
    async with open_database(settings, "router", MIGRATIONS) as database, Tasks() as tasks, AsyncExitStack() as stack:
        versions, sweep_seconds = peers.versions, settings.lease_seconds / 3
        runner = Runner(database, JOBS, settings.lease_seconds, slots=16, each=8)
        tasks.every(RENEW_SECONDS, runner.poll)
        tasks.every(RENEW_SECONDS, peers.recheck)
        tasks.every(sweep_seconds, partial(gather_stranded, database))

        ledger, decisions = Ledger(database, versions, tasks), Decisions(database)
        predictors = Predictors(database, settings.learn_every, tasks)
        executor = executor_over(peers, ledger, _PREVIEW_RETRY_SECONDS)
        feed = Feed(database, peers, tasks, sweep_seconds)
        outbox = Outbox(database, peers, feed, settings.delivery_expiry_seconds, tasks)
        webhooks = Webhooks(database, peers, settings, feed, tasks)
        files, decoders = Files(database, peers, MediaStore(settings, database), tasks, sweep_seconds), Decoders()
        transcriber = Transcriber(database, peers, ledger, files, decoders, settings.turn_deadline_seconds)

        leases, waiters, outages = Leases(database, settings.lease_seconds), Waiters(database, tasks), Outages(database)
        attachments = Attachments(transcriber, Vision(database, files, decoders))
        worker = TurnWorker(
            settings, database, peers, leases, waiters, outbox, outages, attachments, ledger, predictors, decisions
        )
        scheduler = Scheduler(database, worker.take_turn, settings.max_turns_in_flight, leases, outages, tasks)
        backlog = Backlog(database, settings.max_unanswered_messages, tasks, sweep_seconds)
        resolver = ConversationResolver(database, peers)
        intake = Intake(database, peers, resolver, backlog, scheduler, worker, files)

        Expiry(database, versions, settings, tasks)
        ApprovalJobs(database, peers, scheduler, runner, settings.turn_deadline_seconds)
        CampaignJobs(database, peers, resolver, runner)
        CappedConversations(database, versions, ledger, scheduler, tasks, sweep_seconds)
        DealMoves(database, peers, feed, tasks, sweep_seconds)
        Maintenance(database, versions, runner, sweep_seconds)
        Summaries(database, versions, executor, runner)
        Trainings(database, versions, settings, runner, tasks)
        Transcriptions(database, versions, transcriber, runner)

        replayer = Replayer(database, ledger, attachments, predictors, cache_seconds_in(settings))
        rpcs = [
            TurnRpcs(database, intake, scheduler, waiters, outbox),
            ConversationRpcs(database, peers),
            ContactRpcs(database, peers),
            CampaignRpcs(database, peers, runner),
            ConversationInternalRpcs(database, versions, resolver),
            QueueRpcs(database, peers, scheduler),
            ApprovalRpcs(database, scheduler, runner),
            FollowUpRpcs(database, peers, resolver),
            LearningRpcs(database, peers, decisions),
            UsageRpcs(database, peers, ledger),
            MediaRpcs(files),
            PrivacyRpcs(database, peers, files, feed, leases),
            PreviewRpcs(database, peers, executor, ledger, predictors, resolver, scheduler),
            SearchRpcs(database, peers),
            FlagRpcs(database, peers),
            ReplayRpcs(database, peers, settings, executor, scheduler, replayer),
            *(outbox, feed, webhooks, ledger),
        ]

        async def drain() -> None:
            await scheduler.drain(settings.shutdown_seconds)
            outbox.close()
            feed.close()
            # On PostgreSQL another replica answers the calls that still wait. SQLite has no other.
            if not settings.database_url:
                waiters.close()

        for tally in (ledger.tally, decisions.tally):
            await stack.enter_async_context(tally.kept())
        stack.push_async_callback(scheduler.drain, 0)
        for stopping in (runner, webhooks.runner, tasks):
            stack.push_async_callback(stopping.stop)
        authorizer = Authorizer(settings, peers.caller_of_key)
        services = (
            each
            for file in (router_pb2, ledger_pb2, router_service_pb2)
            for each in file.DESCRIPTOR.services_by_name.values()
        )
        yield Service([Api(service, rpcs, authorizer) for service in services], drain, database.is_ready)
