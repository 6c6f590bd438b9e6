"""A workspace with one funnel, and short ways to call the CRM about it."""

import uuid

from repasse.internal.v1 import crm_pb2 as internal
from repasse.v1 import crm_pb2, sales_pb2
from repasse.v1.workspace_pb2 import WorkspaceFile

PHONE = "5531988888888"
LID = "123456789012345@lid"
STAGES = ("Triagem", "SDR", "Desqualificado:lost")
VOCABULARY = ("SDR - 1º Follow Up", "Closer", "Gerar Financeiro:won")


def funnel_with(stages=STAGES, vocabulary=VOCABULARY, name="Comercial"):
    def stage(text):
        name, _, kind = text.partition(":")
        return {"name": name, "kind": f"STAGE_KIND_{kind.upper() or 'UNSPECIFIED'}"}

    return {"name": name, "stages": map(stage, stages), "vocabulary": map(stage, vocabulary)}


def file_with(*funnels):
    agent = {"id": "atendimento", "name": "Ana", "model": "scripted/ana", "instruction": "Atenda."}
    script = {"name": "ana", "rules": [{"say": "Olá!"}]}
    return WorkspaceFile(funnels=funnels or [funnel_with()], agents=[agent], scripts=[script])


class Office:
    """`office.GetContact(address=...)` calls any RPC of the CRM, public or internal, in this workspace."""

    def __init__(self, stack, workspace):
        self.stack, self.workspace, self.version = stack, workspace, 1

    def __getattr__(self, rpc):
        module = next(module for module in (crm_pb2, sales_pb2, internal) if hasattr(module, f"{rpc}Request"))
        request = getattr(module, f"{rpc}Request")
        method = getattr(self.stack.peers.crm_internal if module is internal else self.stack.crm, rpc)
        return lambda **fields: method(request(workspace=self.workspace, **fields))

    async def publish(self, *funnels):
        await self.stack.publish(file_with(*funnels), self.workspace)
        self.version += 1

    async def resolve(self, address=PHONE, *aliases, name="", funnel="Comercial"):
        found = await self.ResolveContact(
            address=address, aliases=aliases, name=name, funnel=funnel, version=self.version
        )
        return found.record

    async def record(self, contact_id, funnel="Comercial"):
        return (await self.GetContactRecord(contact_id=contact_id, funnel=funnel, version=self.version)).record

    async def apply(self, record, *changes, turn_id=None, funnel="Comercial"):
        return await self.ApplyChanges(
            contact_id=record.contact_id,
            funnel=funnel,
            version=self.version,
            turn_id=turn_id or uuid.uuid4().hex,
            last_move=record.deal.move_time.ToMicroseconds(),
            changes=[{"actor": {"kind": "ACTOR_KIND_AGENT", "name": "Sofia"}, **change} for change in changes],
        )

    async def contact(self, address=PHONE):
        return (await self.GetContact(address=address)).contact

    async def move(self, stage, address=PHONE, funnel="Comercial", **fields):
        return (await self.MoveDeal(address=address, funnel=funnel, stage=stage, **fields)).deal

    async def stages(self):
        return [stage.name for stage in (await self.GetFunnel(name="Comercial")).funnel.stages]

    async def moves(self, **fields):
        return [(move.from_stage, move.stage) for move in (await self.ListDealMoves(**fields)).moves]

    async def notes(self, address=PHONE):
        return [note.text for note in (await self.ListNotes(address=address)).notes]

    async def imported(self, *rows, **options):
        return list((await self.ImportContacts(rows=rows, **options)).results)

    async def events(self):
        return [event.type for event in (await self.ReadEvents(after=-1, limit=500)).page.events]

    async def pages(self, rpc, items, **fields):
        found, token = [], ""
        while True:
            page = await getattr(self, rpc)(page_token=token, **fields)
            found.append(list(getattr(page, items)))
            if not (token := page.next_page_token):
                return found
