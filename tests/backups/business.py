"""An installation, a workspace that uses its tables, and a look at what is stored that goes by no code of Repasse's."""

from contextlib import AsyncExitStack
from pathlib import Path

from repasse.runtime.settings import Settings
from repasse.v1 import config_pb2 as config
from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_RUNNING
from tests.channels.desk import Desk
from tests.channels.stand_ins.whatsapp import PHONE
from tests.router.office import agent, transfer, triage
from tests.router.sale import OFFER, in_days
from tests.support.commands import Shell
from tests.support.ports import free_port
from tests.support.stack import KEYS, SERVICES, running
from tests.support.storage import sql
from tests.support.waiting import eventually

STORING = ("config", "crm", "router", "channels")
PHOTO = b"Meu pedido " * 200_000


class Installation:
    def __init__(self, exits, forker, folder, model, whatsapp, settings):
        self._exits, self._model, self.whatsapp = exits, model, whatsapp
        self._values = {"providers": model.providers, "allowed_tool_hosts": ["127.0.0.1"], **settings}
        self.settings = Settings(**self._values)
        given = {"secret_key": KEYS["secret_key"], **settings}
        self.repasse = Shell(
            forker, folder, {f"REPASSE_{name.upper()}": str(value or "") for name, value in given.items()}
        )

    async def start(self, services=(*SERVICES, "channels")):
        prices = {"any": {"models": ["chat/*"], "input_price": 1_000, "output_price": 1_000}}
        options = {"channels_port": free_port(), "lease_seconds": 3, "profiles": prices, **self._values}
        self._running = await self._exits.enter_async_context(AsyncExitStack())
        self.stack = await self._running.enter_async_context(running(services, **options))
        return self

    async def stop(self):
        await self._running.aclose()

    def desk(self, name):
        return Desk(self.stack, name, "chat/any")

    async def rows(self):
        """By table, with SQLite's values for PostgreSQL's booleans, and without the numbers that each draws."""
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        if self.settings.database_url:
            listing = "SELECT tablename FROM pg_tables"
        found = {}
        for service in STORING:
            for (table,) in await sql(self, service, listing):
                if table.startswith(f"{service}_") and table != f"{service}_schema":
                    rows = await sql(self, service, f"SELECT * FROM {table}")
                    start = table.endswith(("_events", "_deal_counts"))
                    plain = (
                        tuple(int(cell) if isinstance(cell, bool) else cell for cell in row[start:]) for row in rows
                    )
                    found[table] = sorted(plain, key=repr)
        return found

    def files(self):
        return sorted(path.name for path in Path(self.settings.data_dir, "media").rglob("*"))

    async def open_business(self, name):
        """Leaves nothing unfinished. Gives its desk, which has its `key` and the `photo` that a contact sent."""
        stack, desk, whatsapp = self.stack, self.desk(name), self.whatsapp
        await stack.config.CreateWorkspace(config.CreateWorkspaceRequest(workspace=name))
        desk.key = await stack.config.CreateApiKey(config.CreateApiKeyRequest(workspace=name))
        await stack.config.SetSecret(config.SetSecretRequest(workspace=name, name="TOKEN", value=whatsapp.access_token))
        await desk.connect(whatsapp)
        connection = whatsapp.connection["whatsapp"] | {"access_token": "{{secret.TOKEN}}", "templates": [OFFER]}
        nudge = {"stages": ["SDR"], "after": {"seconds": 80_000}, "instruction": "Retome."}
        children = agent("Sofia", knowledge=["faq"]), agent("Bia")
        await desk.publish(
            triage(*children, funnel="Comercial", debounce={}, shortcuts={"learn": True}, follow_ups=[nudge]),
            connections=[{"name": "vendas", "whatsapp": connection}],
            knowledge=[{"name": "faq", "documents": [{"path": "faq.md", "content": f"Sobre {name}".encode()}]}],
            embedding_model="chat/embedder",
            webhooks=[{"name": "erp", "url": "http://127.0.0.1:9", "events": ["limit.near"], "body": "{}"}],
        )
        await desk.GetUsage()  # It asks config afresh, or the message could still be answered by the first version.
        self._model.play(Triagem=transfer("Sofia"))
        await whatsapp.tell(whatsapp.file("document", PHOTO, "text/plain", caption=f"Oi, {name}"))
        await whatsapp.next_sent()
        await desk.reaches("sent")
        desk.photo = (await desk.heard())[0].attachments[0]
        (reply,) = (await desk.SearchMessages(query="ok")).results
        await desk.FlagMessage(message_id=reply.message.id, note="Seco")
        await self._use_the_crm(desk)
        await desk.CreateCampaign(name="volta", audience={"tags": ["vip"]}, template="oferta")
        await whatsapp.next_sent()
        await desk.ScheduleFollowUp(contact={"address": PHONE}, due_time=in_days(9), instruction="Lembre.")
        sandbox = (await stack.config.PublishSandbox(config.PublishSandboxRequest(workspace=name))).sandbox
        await self.desk(sandbox).send()

        async def is_quiet():
            campaign = (await desk.GetCampaign(id="volta")).campaign
            vectors = await sql(
                self, "config", f"SELECT 1 FROM config_embeddings WHERE workspace = '{name}' AND is_done"
            )
            return vectors and campaign.state != CAMPAIGN_STATE_RUNNING and (await desk.GetUsage()).rows

        await eventually(is_quiet)
        return desk

    async def _use_the_crm(self, desk):
        await desk.AddTag(address=PHONE, tag="vip")
        await desk.AddNote(address=PHONE, text="Ligar", request_id="note")
        await desk.move("SDR")
        await desk.ImportContacts(rows=[{"address": "+5531977770000", "name": "Lia", "tags": ["feira"]}])
        for address in ("twin", "erased"):
            await desk.RecordMessage(contact={"address": address}, text="Olá", request_id=address, own_backend=True)
        ids = [(await desk.contact(address)).id for address in ("+5531977770000", "twin")]
        await desk.MergeContacts(contact_id=ids[0], other_contact_id=ids[1])
        await opt_out(desk, "erased")
        await desk.EraseContact(address="erased")


def opt_out(desk, address):
    return desk.UpdateContact(address=address, contact={"opted_out": True}, update_mask={"paths": ["opted_out"]})
