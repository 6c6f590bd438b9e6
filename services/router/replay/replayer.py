"""Runs a past turn through the same steps as a live one, up to its result. That is never committed."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1.config_pb2 import Version
from repasse.v1.routing_pb2 import RoutingExample
from repasse.v1.turn_pb2 import TrailStep
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database
from ...runtime.workspaces import sandbox_of
from ...team import agents
from ...translation import _
from ..agents.context import Budget, Context, Executor
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..agents.trail import Trail
from ..learning.rules import Prediction, RoutePredictor
from ..media.transcription import TranscriptionFailure
from ..media.vision import NOT_STORED
from ..turns.attachments import Attachments
from ..turns.load_history import load_history
from ..turns.result import result_of
from ..turns.running import inputs_of, run_turn
from ..usage.ledger import Ledger
from .past import Past


@dataclass(frozen=True)
class Replayer:
    database: Database
    ledger: Ledger
    attachments: Attachments
    predictor: RoutePredictor
    cache_seconds_of: Callable[[str], int]

    async def run(
        self,
        past: Past,
        version: Version,
        root: Agent,
        executor: Executor,
        trail: Trail,
        *,
        checks_schemas: bool = True,
    ) -> TurnResult:
        """The runs are the sandbox's: it is billed for them, and their faults mark no model as down for live turns."""
        claim, state, member = past.claim, past.claim.state, Member.of_root(root)

        async def in_the_sandbox(request: RunRequest, record: Callable[[TrailStep], None]) -> Outcome:
            request.workspace, request.show_prompts = sandbox_of(request.workspace), False
            return await executor(request, record)

        history = await load_history(self.database, state, version.file, root, past.family)
        inputs = inputs_of(claim, version, root, past.record, history, self.cache_seconds_of)
        budget = Budget(await self.ledger.max_calls(state.workspace, agents.max_model_calls(root)))
        unread = {id_: TranscriptionFailure(why) for id_, why in past.recording.unread_files.items()}
        async with self.attachments.files_for_agents(claim, history.messages, unread, member, trail) as files:
            if any(file.unread == NOT_STORED and id_ not in unread for id_, file in files.items()):
                past.caveats.append(_("A file that it was shown has since been deleted."))
            inputs, outputs = replace(inputs, files=files), json.loads(state.outputs or "{}")
            context = Context(
                inputs, in_the_sandbox, trail, budget, outputs, predictor=self, checks_schemas=checks_schemas
            )
            result = (await run_turn(claim, context, past.recording.earlier_deals))[0]
        return await result_of(claim, root, result, trail, past.record, wrote=context.evidence.wrote)

    async def predict(
        self, member: Member, inputs: TurnInputs, example: RoutingExample, *, teaches: bool
    ) -> Prediction:
        """Today's classifier decides where it would in a live turn, and learns nothing."""
        return await self.predictor.predict(member, inputs, example, teaches=False)
