"""Plays the month through the public API, as contacts, a backend and the offices' people would."""

import base64
import copy
import json
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from repasse.v1 import config_pb2, crm_pb2
from repasse.v1 import router_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OWNER
from repasse.v1.workspace_pb2 import Script, ScriptCall, ScriptRule, WhatsAppConnection, WorkspaceFile

from ...client import Client
from ...runtime.ids import new_id
from ...runtime.settings import Settings
from ...team.agents import TIME_ZONE
from ..offices import OFFICES
from . import files, past, stories
from .plan import ATTENDANTS, DAYS, Lead, PlannedStep, plan
from .steps import Claims, HandsBack, Moves, Notes, Registers, Replies, Step, Writes

OWNER, BUILDER = "Helena", "Rafael"
_PEOPLE = {OWNER: ROLE_OWNER, BUILDER: ROLE_BUILDER} | dict.fromkeys(ATTENDANTS, ROLE_ATTENDANT)
_FILES = {"audio": (files.voice_note, "audio/wav", "audio.wav"), "image": (files.payslip, "image/png", "holerite.png")}
_SECRETS = "WHATSAPP_TOKEN", "WHATSAPP_SEGREDO", "WHATSAPP_VERIFICACAO", "ASSINATURA_DO_WEBHOOK"
_FUNNEL = "Comercial"
_HISTORY_MESSAGES = 8
"""So few that a conversation of the month's can have a summary."""

Keys = dict[str, str]
"""By the person's name."""


async def play_month(settings: Settings, model: str | None) -> dict[str, Keys]:
    """Gives each office's keys. The month is always scripted: `model` answers only what comes after it."""
    now = datetime.now(ZoneInfo(TIME_ZONE))
    happenings, start = plan(now), now - timedelta(days=DAYS)
    async with Client(settings=settings) as operator:
        # What is wrong with `model` is said before the month is played.
        for office in OFFICES:
            await office.source(model).check_with(operator)
        with past.starting_at(start):
            offices = {each.workspace: _Office(operator, each.workspace) for each in OFFICES}
            for office in OFFICES:
                await offices[office.workspace].open(_first_version(office.source(None).file, happenings))
            for happening in happenings:
                past.go_to(happening.time)
                await offices[happening.lead.workspace].play(happening.lead, happening.step, happening.time)
        for office in OFFICES:
            await offices[office.workspace].finish(office.source(model).file)
            await past.invent_costs(settings, operator, office.workspace, start)
    return {name: office.keys for name, office in offices.items()}


def _first_version(example: WorkspaceFile, happenings: Sequence[PlannedStep]) -> WorkspaceFile:
    """The example with the month's lines in its script. Follow-ups would fall due at random as the clock jumps."""
    file = copy.deepcopy(example)
    [root], [script] = file.agents, file.scripts
    root.ClearField("follow_ups")
    root.history_messages, root.bot_cap.turns = _HISTORY_MESSAGES, stories.BOT_TURNS
    rules = [*_rules(each.step for each in happenings if each.lead.workspace == file.workspace), *script.rules]
    script.CopyFrom(Script(name=script.name, rules=rules))
    summaries = (ScriptRule(contains=[each.opening, each.summary], say=each.summary) for each in stories.SUBJECTS)
    root.memory.model = f"scripted/{file.scripts.add(name='resumos', rules=summaries).name}"
    return file


def _rules(steps: Iterable[Step]) -> Iterable[ScriptRule]:
    said = {step.text: step for step in steps if isinstance(step, Writes) and step.reply is not None}
    # A short text may be part of a longer one.
    for text, step in sorted(said.items(), key=lambda pair: -len(pair[0])):
        calls = [ScriptCall(tool=tool, arguments=json.dumps(arguments)) for tool, arguments in step.calls.items()]
        # A turn fails when the script calls a tool that there is not, and has nothing to say.
        yield ScriptRule(
            contains=[text], calls=calls or ([] if step.reply else [ScriptCall(tool="agenda")]), say=step.reply or ""
        )


class _Office:
    def __init__(self, operator: Client, workspace: str) -> None:
        self._operator, self._workspace = operator, workspace
        self.keys: Keys = {}

    async def open(self, file: WorkspaceFile) -> None:
        config = self._operator.config
        await config.CreateWorkspace(config_pb2.CreateWorkspaceRequest(workspace=self._workspace))
        for name, role in _PEOPLE.items():
            request = config_pb2.CreateApiKeyRequest(workspace=self._workspace, name=name, role=role)
            self.keys[name] = (await config.CreateApiKey(request)).key
        await self._publish(file, "Primeira versão")

    async def finish(self, file: WorkspaceFile) -> None:
        """Publishes the example itself, with a connection and a webhook whose hosts cannot exist."""
        for name in _SECRETS:
            value = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
            request = config_pb2.SetSecretRequest(workspace=self._workspace, name=name, value=value)
            await self._operator.config.SetSecret(request)
        token, app_secret, verify_token, signing = (f"{{{{secret.{name}}}}}" for name in _SECRETS)
        number = WhatsAppConnection(
            phone_number_id="100000000000001",
            api_url="https://whatsapp.invalid",
            access_token=token,
            app_secret=app_secret,
            verify_token=verify_token,
        )
        file.connections.add(name="whatsapp", whatsapp=number)
        file.webhooks.add(
            name="financeiro", url="https://erp.invalid/repasse", secret=signing, events=["limit.reached"]
        )
        await self._publish(file, "Conecta o WhatsApp")

    async def _publish(self, file: WorkspaceFile, comment: str) -> None:
        file.currency.code, file.currency.per_dollar = "BRL", 5.4
        request = config_pb2.PublishRequest(workspace=self._workspace, file=file, comment=comment)
        await self._operator.with_key(self.keys[BUILDER]).config.Publish(request)

    async def play(self, lead: Lead, step: Step, now: datetime) -> None:
        person, workspace = self._operator.with_key(self.keys[lead.attendant]), self._workspace
        address, conversation = lead.sender.address, lead.conversation_id
        match step:
            case Writes():
                await self._receive(lead, step)
            case Replies():
                reply = pb.RecordMessageRequest(
                    workspace=workspace, conversation_id=conversation, text=step.text, pause=True, deliver=True
                )
                await self._report([(await person.router.RecordMessage(reply)).message.id], step.gets)
            case Claims():
                await person.router.AssignConversation(
                    pb.AssignConversationRequest(
                        workspace=workspace, conversation_id=conversation, assignee=lead.attendant
                    )
                )
            case HandsBack():
                await person.router.ResumeConversation(
                    pb.ResumeConversationRequest(workspace=workspace, conversation_id=conversation)
                )
                await person.router.AssignConversation(
                    pb.AssignConversationRequest(workspace=workspace, conversation_id=conversation)
                )
            case Moves():
                await person.crm.MoveDeal(
                    crm_pb2.MoveDealRequest(workspace=workspace, address=address, funnel=_FUNNEL, stage=step.stage)
                )
            case Notes():
                await person.crm.AddNote(crm_pb2.AddNoteRequest(workspace=workspace, address=address, text=step.text))
            case Registers():
                await person.crm.UpdateContact(
                    crm_pb2.UpdateContactRequest(workspace=workspace, address=address, contact=_details(lead, now))
                )

    async def _receive(self, lead: Lead, step: Writes) -> None:
        text, attachments, request_id = step.text, [], new_id("req")
        if step.file:
            make, mime_type, name = _FILES[step.file]
            media_id = await self._operator.upload(self._workspace, make(), mime_type=mime_type, file_name=name)
            text, attachments = "", [pb.Attachment(kind=step.file, mime_type=mime_type, media_id=media_id, text=text)]
        request = pb.EnqueueMessageRequest(
            workspace=self._workspace,
            contact=lead.sender,
            text=text,
            attachments=attachments,
            request_id=request_id,
            source=None if lead.conversation_id else lead.source,
        )
        # The first sends the replies through the outbox, and the second, a repeat of it, waits for them.
        lead.conversation_id = (await self._operator.router.EnqueueMessage(request)).conversation_id
        repeat = pb.SendMessageRequest(**{field.name: value for field, value in request.ListFields()})
        await self._report(
            [reply.id for reply in (await self._operator.router.SendMessage(repeat)).turn.replies], step.gets
        )

    async def _report(self, ids: Sequence[str], state: pb.DeliveryState.ValueType) -> None:
        detail = "O número não tem WhatsApp." if state == pb.DELIVERY_STATE_FAILED else ""
        reports = [pb.DeliveryReport(id=id_, state=state, detail=detail) for id_ in ids]
        await self._operator.router.ReportDeliveries(
            pb.ReportDeliveriesRequest(workspace=self._workspace, reports=reports)
        )


def _details(lead: Lead, now: datetime) -> crm_pb2.Contact:
    fields = {
        "cpf": "123.456.789-09",
        "salario": str(1_800 + 150 * (lead.number % 12)),
        "data_de_saida": (now - timedelta(days=60)).date().isoformat(),
    }
    return crm_pb2.Contact(email=f"cliente{lead.number}@example.com", fields=fields)
