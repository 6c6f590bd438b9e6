"""Plays the month through the public API, as contacts, a backend and the offices' people would."""

import asyncio
import base64
import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from repasse.v1 import campaigns_pb2, config_pb2, crm_pb2
from repasse.v1 import router_pb2 as pb
from repasse.v1.flags_pb2 import FlagMessageRequest
from repasse.v1.roles_pb2 import ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OWNER
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client import Client
from ...runtime.ids import new_id
from ...runtime.settings import Settings
from ...team.agents import TIME_ZONE
from ...team.folding import words
from ..offices import OFFICES
from . import files, past, stories, teams
from .plan import ATTENDANTS, DAYS, Lead, plan
from .steps import Campaigns, Claims, Flags, HandsBack, Moves, Notes, Registers, Replies, Step, Writes

OWNER, BUILDER = "Helena", "Rafael"
_PEOPLE = {OWNER: ROLE_OWNER, BUILDER: ROLE_BUILDER} | dict.fromkeys(ATTENDANTS, ROLE_ATTENDANT)
_FILES = {"audio": (files.voice_note, "audio/wav", "audio.wav"), "image": (files.payslip, "image/png", "holerite.png")}
_FUNNEL = "Comercial"
_POLL_SECONDS = 0.05

Keys = dict[str, str]
"""By the person's name."""


async def play_month(settings: Settings, model: str | None, outside: str) -> dict[str, Keys]:
    """Gives each office's keys. The month is always scripted: `model` answers only what comes after it."""
    now = datetime.now(ZoneInfo(TIME_ZONE))
    happenings, start = plan(now), now - timedelta(days=DAYS)
    async with Client(settings=settings) as operator:
        scripted = {each.workspace: each.source(None) for each in OFFICES}
        live = {each.workspace: each.source(model) for each in OFFICES} if model else scripted
        # What is wrong with `model` is said before the month is played.
        for source in live.values():
            await source.check_with(operator)
        offices = {name: _Office(operator, name) for name in scripted}
        steps = {name: [each.step for each in happenings if each.lead.workspace == name] for name in offices}
        with past.starting_at(start):
            for name, office in offices.items():
                await office.open(teams.for_the_month(teams.furnished(scripted[name].file, steps[name], outside)))
            for happening in happenings:
                past.go_to(happening.time)
                await offices[happening.lead.workspace].play(happening.lead, happening.step, happening.time)
        for name, office in offices.items():
            await office.publish(teams.furnished(live[name].file, steps[name], outside), "Liga os follow-ups")
            await past.invent_costs(settings, operator, name, start)
        await offices["serafim"].leave_work_to_do(now)
    return {name: office.keys for name, office in offices.items()}


class _Office:
    def __init__(self, operator: Client, workspace: str) -> None:
        self._operator, self._workspace = operator, workspace
        self.keys: Keys = {}
        self._people: dict[str, Client] = {}

    async def open(self, file: WorkspaceFile) -> None:
        config = self._operator.config
        await config.CreateWorkspace(config_pb2.CreateWorkspaceRequest(workspace=self._workspace))
        for name, role in _PEOPLE.items():
            request = config_pb2.CreateApiKeyRequest(workspace=self._workspace, name=name, role=role)
            self.keys[name] = (await config.CreateApiKey(request)).key
            self._people[name] = self._operator.with_key(self.keys[name])
        for name in teams.SECRETS:
            value = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
            await config.SetSecret(config_pb2.SetSecretRequest(workspace=self._workspace, name=name, value=value))
        await self.publish(file, "Primeira versão")

    async def leave_work_to_do(self, now: datetime) -> None:
        """A change in the draft, and a campaign for tomorrow."""
        config = self._people[BUILDER].config
        draft = (await config.GetDraft(config_pb2.GetDraftRequest(workspace=self._workspace))).draft
        teams.open_on_saturdays(draft.file)
        await config.UpdateDraft(
            config_pb2.UpdateDraftRequest(workspace=self._workspace, file=draft.file, etag=draft.etag)
        )
        await self._create(stories.NEXT_CAMPAIGN, (now + timedelta(days=1)).replace(hour=10, minute=0, second=0))

    async def publish(self, file: WorkspaceFile, comment: str) -> None:
        await self._people[BUILDER].config.Publish(
            config_pb2.PublishRequest(workspace=self._workspace, file=file, comment=comment)
        )

    async def play(self, lead: Lead, step: Step, now: datetime) -> None:
        person, workspace = self._people[lead.attendant], self._workspace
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
                move = crm_pb2.MoveDealRequest(workspace=workspace, address=address, funnel=_FUNNEL, stage=step.stage)
                if step.valued:
                    move.value_cents = 240_000 + 45_000 * (lead.number % 9)
                await person.crm.MoveDeal(move)
            case Flags():
                flag = FlagMessageRequest(workspace=workspace, message_id=lead.last_reply_id, note=step.note)
                flag.better_reply = step.better_reply
                await person.router.FlagMessage(flag)
            case Campaigns():
                await self._send(step)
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
            attachments[0].file_name = name
        request = pb.EnqueueMessageRequest(
            workspace=self._workspace,
            contact=lead.sender,
            connection=teams.CONNECTION,
            text=text,
            attachments=attachments,
            request_id=request_id,
            source=None if lead.conversation_id else lead.source,
        )
        # The first sends the replies through the outbox, and the second, a repeat of it, waits for them.
        lead.conversation_id = (await self._operator.router.EnqueueMessage(request)).conversation_id
        repeat = pb.SendMessageRequest(**{field.name: value for field, value in request.ListFields()})
        ids = [reply.id for reply in (await self._operator.router.SendMessage(repeat)).turn.replies]
        lead.last_reply_id = ids[-1] if ids else ""
        await self._report(ids, step.gets)

    async def _create(self, step: Campaigns, start: datetime | None = None) -> campaigns_pb2.Campaign:
        request = campaigns_pb2.CreateCampaignRequest(workspace=self._workspace, name=step.name, template=step.template)
        request.audience.stages.append(step.stage)
        if start:
            request.start_time.FromDatetime(start)
        return (await self._people[BUILDER].router.CreateCampaign(request)).campaign

    async def _send(self, step: Campaigns) -> None:
        """Waits for its end, since the clock is about to jump. All but one of its contacts then read it."""
        router, workspace, campaign = self._operator.router, self._workspace, await self._create(step)
        while campaign.state == campaigns_pb2.CAMPAIGN_STATE_RUNNING:
            await asyncio.sleep(_POLL_SECONDS)
            asked = campaigns_pb2.GetCampaignRequest(workspace=workspace, id=campaign.id, progress_only=True)
            campaign = (await router.GetCampaign(asked)).campaign
        latest = await router.ListConversations(pb.ListConversationsRequest(workspace=workspace))
        for each in latest.conversations[1 : campaign.progress.sent]:
            last = pb.ListMessagesRequest(workspace=workspace, conversation_id=each.id, newest_first=True, page_size=1)
            await self._report([(await router.ListMessages(last)).messages[0].id], pb.DELIVERY_STATE_READ)

    async def _report(self, ids: Sequence[str], state: pb.DeliveryState.ValueType) -> None:
        detail = "O número não tem WhatsApp." if state == pb.DELIVERY_STATE_FAILED else ""
        reports = [pb.DeliveryReport(id=id_, state=state, detail=detail) for id_ in ids]
        await self._operator.router.ReportDeliveries(
            pb.ReportDeliveriesRequest(workspace=self._workspace, reports=reports)
        )


def _details(lead: Lead, now: datetime) -> crm_pb2.Contact:
    fields = {
        "cpf": "123.456.789-09",
        "salario": str(1_800 + 150 * (len(lead.name) % 12)),
        "data_de_saida": (now - timedelta(days=60)).date().isoformat(),
    }
    return crm_pb2.Contact(email=f"{'.'.join(words(lead.name))}@example.com", fields=fields)
