"""A restore gives back what the backup saw, on either database, and says first what it would replace or repeat."""

import json
import os
import pty
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from repasse.cli.backups import archive
from repasse.cli.failures import CommandError
from repasse.internal.v1.config_pb2 import ReadSecretsRequest
from repasse.internal.v1.router_pb2 import Schedule
from repasse.v1 import config_pb2 as pb
from repasse.v1 import router_pb2
from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_STOPPED
from tests.backups.business import PHOTO, opt_out
from tests.channels.stand_ins.whatsapp import PHONE
from tests.deploy.bucket import bucket
from tests.router.office import Hold, Offices, agent, status
from tests.router.sale import in_days, open_shop
from tests.support.pgbouncer import pgbouncer
from tests.support.refusals import refused
from tests.support.stack import SERVICES
from tests.support.storage import sql
from tests.support.waiting import eventually

# Their rows are made anew, or stand for a folder.
NOT_AS_THEY_WERE = {
    "crm_deal_counts",
    "router_media_pieces",
    "config_secrets",
    "router_search_entries",
    "router_search_postings",
}


def comparable(rows):
    return {table: own for table, own in rows.items() if table not in NOT_AS_THEY_WERE}


async def secret_of(site, workspace):
    request = ReadSecretsRequest(workspace=workspace, names=["TOKEN"])
    return (await site.stack.peers.config_internal.ReadSecrets(request)).secrets["TOKEN"]


@pytest.fixture
def on_sqlite(new_installation, tmp_path):
    return lambda name, **settings: new_installation(data_dir=tmp_path / name, **settings)


async def test_every_row_and_file_goes_from_sqlite_to_postgresql_and_back(on_sqlite, postgres, need):
    first = await on_sqlite("first").start()
    desk = await first.open_business("loja")
    await first.stop()
    await sql(first, "router", "UPDATE router_conversations SET indexed_at = 0")  # As a restore leaves them.
    rows = comparable(await first.rows())
    await first.repasse("backup", "first.zip")

    need(shutil.which("pgbouncer"), "PgBouncer")
    with pgbouncer(postgres.new_database()) as url:
        second = on_sqlite("second", database_url=url)
        await second.repasse("restore", "first.zip")
        await second.repasse("backup", "second.zip", "--workspace", "loja")
    third = on_sqlite("third")
    await third.repasse("restore", "second.zip")
    # The service's own head of its events is no workspace's.
    own = {table: [row for row in found if row[0] != ""] for table, found in rows.items()}
    assert (comparable(await third.rows()), third.files()) == (own, first.files())

    await third.start()
    restored = third.desk("loja")
    assert (await restored.download(desk.photo), await secret_of(third, "loja")) == (PHOTO, third.whatsapp.access_token)
    assert (await restored.CountDeals(funnel="Comercial")).deals["SDR"] == 1
    assert len((await restored.SearchMessages(query="oi loja")).results) == 1
    third.whatsapp.webhook_url = f"http://127.0.0.1:{third.stack.settings.channels_port}/channels/loja/vendas"
    await third.whatsapp.tell(third.whatsapp.text("Voltei"))
    assert (await third.whatsapp.next_sent())["text"]["body"] == "ok"


async def test_one_workspace_goes_back_under_running_services_and_the_other_stays(new_installation, new_storage):
    site = await new_installation(**new_storage()).start()
    desk = await site.open_business("loja")
    other = await Offices(site.stack)(agent("Sofia"))
    history, config = await desk.history(), site.stack.config
    await site.repasse("backup", "all.zip")

    await other.send("depois")
    await desk.publish(agent("Estragada"), abandon=True)
    await desk.send("depois", address="new")
    late = await desk.upload(b"depois", "ATTACHMENT_KIND_DOCUMENT", "text/plain", "a.txt")
    await opt_out(desk, PHONE)
    await opt_out(desk, "new")
    await config.RevokeApiKey(pb.RevokeApiKeyRequest(workspace="loja", id=desk.key.api_key.id))
    spent, before = (await desk.GetUsage()).total, await site.rows()

    refusal = await site.repasse("restore", "all.zip", "--workspace", "loja", status=1)
    assert ("It would replace loja." in refusal.err, "--replace" in refusal.err) == (True, True)
    assert (await site.rows())["router_messages"] == before["router_messages"]
    await site.repasse("restore", "all.zip", "--workspace", "loja", "--replace")

    assert (await desk.history(), await desk.download(desk.photo)) == (history, PHOTO)
    assert await other.history() == ["depois", "ok"]
    assert ((await desk.contact()).opted_out, (await desk.GetUsage()).total) == (True, spent)
    assert (await config.ListApiKeys(pb.ListApiKeysRequest(workspace="loja"))).api_keys[0].HasField("revoke_time")

    async def is_as_it_was():
        turn = await desk.send("Quem fala?", address="new", channel="site")
        return turn.replies[0].agent == "Sofia" and late["media_id"] not in repr((site.files(), await site.rows()))

    await eventually(is_as_it_was)
    assert (await desk.contact("new")).opted_out
    await desk.publish(agent("Nova"), abandon=True)
    numbers = [one.number for one in (await config.ListVersions(pb.ListVersionsRequest(workspace="loja"))).versions]
    assert numbers == [5, 4, 2, 1], "3 is in the services' caches as another team"
    with refused("VERSION_DELETED"):
        await config.GetVersion(pb.GetVersionRequest(workspace="loja", version=3))


async def test_whoever_was_erased_since_the_backup_stays_erased(new_installation, new_storage):
    site = await new_installation(**new_storage()).start()
    desk = await site.open_business("loja")
    await site.repasse("backup", "b.zip")
    await desk.EraseContact(address=PHONE)
    await site.repasse("restore", "b.zip", "--replace")

    async def nothing_of_theirs_is_left():
        rows = await site.rows()
        own = {table: [row for row in found if "loja~sandbox" not in row] for table, found in rows.items()}
        return not any(text in repr((own, site.files())) for text in (PHONE[-8:], "Oi, loja", desk.photo.media_id))

    with refused("CONTACT_NOT_FOUND"):
        await desk.contact()
    assert (await desk.contact("twin")).name == "Lia"
    await eventually(nothing_of_theirs_is_left)


async def test_a_call_whose_message_a_restore_takes_away_ends(on_sqlite, model):
    site = await on_sqlite("first").start(SERVICES)
    office = await Offices(site.stack)(agent("Sofia"))
    await office.send()
    await site.repasse("backup", "b.zip")
    model.play(Sofia=(held := Hold("Tarde demais.")))
    waiting = office.start("perdida")
    await held.reached()
    await site.repasse("restore", "b.zip", "--replace")
    assert status(await waiting) == "erased"
    model.play()
    held.release()
    await office.send("de novo")
    assert await office.history() == ["oi", "ok", "de novo", "ok"]


async def test_it_names_the_keys_that_come_back_and_yields_to_what_happens_while_it_asks(on_sqlite):
    site = await on_sqlite("first").start(SERVICES)
    config, own = site.stack.config, {"workspace": "loja"}
    await config.CreateWorkspace(pb.CreateWorkspaceRequest(**own))
    await config.CreateApiKey(pb.CreateApiKeyRequest(**own, name="Ana"))
    await site.repasse("backup", "b.zip")
    await config.DeleteWorkspace(pb.DeleteWorkspaceRequest(**own))
    await config.CreateWorkspace(pb.CreateWorkspaceRequest(**own))
    await site.stop()
    config = (await site.start(["config"])).stack.config
    keyboard, terminal = pty.openpty()
    async with site.repasse.started("restore", "b.zip", stdin=Path(os.ttyname(terminal)), until="Replace?") as command:
        assert ("work again: loja/Ana" in command.err, "not the one that was backed up" in command.err) == (True, True)
        with refused("DEADLINE_EXCEEDED"):
            await config.DeleteWorkspace(pb.DeleteWorkspaceRequest(**own), timeout=1)
        os.write(keyboard, b"y\n")
        assert (await command.wait(), "still being deleted" in command.err) == (1, True)
    for end in (keyboard, terminal):
        os.close(end)


@pytest.fixture
async def interrupted(on_sqlite, model):
    """A backup with one of each unfinished thing. Gives the workspace's name."""
    site = await on_sqlite("first").start(SERVICES)
    office = await open_shop(Offices(site.stack))
    await office.RecordMessage(contact={"address": "waits"}, text="Na fila", deliver=True, own_backend=True)
    await office.send(address="due")
    await office.ScheduleFollowUp(
        contact={"address": "due"}, due_time=in_days(1), instruction="Lembre.", own_backend=True
    )
    await office.ImportContacts(rows=[{"address": "+5531977770000", "name": "Lia", "stage": "Perdido"}])
    await office.CreateCampaign(
        name="volta", audience={"stages": ["Perdido"]}, template="oferta", start_time=in_days(1)
    )
    model.play(Sofia=(held := Hold()))
    await office.enqueue("Alguém?", address="asks", request_id="asks")
    await held.reached()
    await site.stop()
    ((schedule,),) = await sql(site, "router", "SELECT schedule FROM router_conversations WHERE schedule IS NOT NULL")
    (sooner := Schedule.FromString(schedule)).waiting[0].due_time.FromSeconds(1)
    with closing(sqlite3.connect(site.settings.data_dir / "router.db")) as file, file:
        due = (
            "UPDATE router_conversations SET schedule = ?, scheduled_at = 1000000, due_at = 1000000 WHERE schedule = ?"
        )
        file.execute(due, (sooner.SerializeToString(), schedule))
    await site.repasse("backup", "b.zip")
    model.play(Sofia="Escrito.")
    return office.workspace


async def test_it_says_what_may_go_twice_and_sends_it_only_if_told_to(on_sqlite, interrupted):
    site = on_sqlite("second")
    said = (await site.repasse("restore", "b.zip", status=1)).err
    assert (said.count(": 1\n"), "twice" in said, site.settings.data_dir.exists()) == (4, True, False)
    await site.repasse("restore", "b.zip", "--resend")
    office = (await site.start(SERVICES)).desk(interrupted)
    assert sorted(one.reply.text for one in await office.take(3)) == ["Escrito.", "Escrito.", "Na fila"]


async def test_what_is_not_sent_again_reaches_the_queue(on_sqlite, interrupted, model):
    site, calls = on_sqlite("second"), len(model.calls)
    await site.repasse("restore", "b.zip", "--no-resend")
    office = (await site.start(SERVICES)).desk(interrupted)
    waiting = (await office.ListConversations(waiting_only=True)).conversations
    assert sorted((one.address, one.paused) for one in waiting) == [("asks", False), ("due", False), ("waits", False)]
    assert status((await office.GetTurn(request_id="asks")).turn) == "paused"
    assert (await office.GetCampaign(id="volta")).campaign.state == CAMPAIGN_STATE_STOPPED
    (notice,) = (await office.PullDeliveries()).deliveries
    assert notice.notice.kind == router_pb2.NOTICE_KIND_FOLLOW_UP_MISSED
    assert ((await office.send(address="asks")).replies[0].text, len(model.calls)) == ("Escrito.", calls + 1)


async def test_a_key_that_serve_made_is_not_in_the_archive_and_its_secrets_still_open(on_sqlite, tmp_path):
    site = await on_sqlite("first", secret_key="made-by-serve").start(["config"])
    name = await site.stack.new_workspace()
    await site.stack.config.SetSecret(pb.SetSecretRequest(workspace=name, name="TOKEN", value="segredo"))
    await site.stop()
    await site.repasse("migrate")
    await site.repasse("backup", "sealed.zip")
    (site.settings.data_dir / "secret_key").write_text("made-by-serve\n")
    await site.repasse("backup", "open.zip", env={"REPASSE_SECRET_KEY": ""})
    for file, has_key in (("sealed.zip", False), ("open.zip", True)):
        with zipfile.ZipFile(tmp_path / file) as packed:
            assert ("secret_key" in packed.namelist(), (tmp_path / file).stat().st_mode & 0o777) == (has_key, 0o600)
            assert not any(word in packed.read(one) for one in packed.namelist() for word in (b"segredo", b"made-by"))

    assert f"{name}/TOKEN" in (await on_sqlite("other", secret_key="another").repasse("restore", "sealed.zip")).err
    await (given := on_sqlite("given", secret_key="another")).repasse("restore", "open.zip")
    await on_sqlite("fresh", secret_key="").repasse("restore", "open.zip")
    fresh = on_sqlite("fresh", secret_key=(tmp_path / "fresh/secret_key").read_text().strip())
    assert [await secret_of(await one.start(["config"]), name) for one in (given, fresh)] == ["segredo"] * 2
    wrong = await on_sqlite("given", secret_key="wrong").repasse("restore", "open.zip", "--replace", status=1)
    assert ("have another key" in wrong.err, await secret_of(given, name)) == (True, "segredo")


async def test_files_go_to_a_bucket_and_back_and_a_store_that_lacks_them_fails_the_backup(on_sqlite, tmp_path):
    first = await on_sqlite("first").start(SERVICES)
    office = await Offices(first.stack)(agent("Sofia"))
    file = await first.desk(office.workspace).upload(b"pedido", "ATTACHMENT_KIND_DOCUMENT", "text/plain", "a.txt")
    await office.send(attachments=[file])
    elsewhere = {"REPASSE_MEDIA_URL": f"file://{tmp_path}/elsewhere"}
    await first.repasse("backup", "b.zip")
    failed = await first.repasse("backup", "b.zip", env=elsewhere, status=1)
    assert ("lacks 1 file" in failed.err, "b-incomplete.zip" in failed.out) == (True, True)
    (folder := tmp_path / "bucket").mkdir()
    async with bucket(folder) as s3:
        env = {
            "AWS_ENDPOINT_URL": s3.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "a",
            "AWS_SECRET_ACCESS_KEY": "b",
        }
        second = on_sqlite("second", media_url="s3://files/repasse")
        await second.repasse("restore", "b.zip", env=env)
        assert [one.read_bytes() for one in folder.iterdir()] == [b"pedido"]
        await second.repasse("backup", "c.zip", env=env)
    await on_sqlite("third").repasse("restore", "c.zip")
    assert (tmp_path / "third/media" / office.workspace / file["media_id"]).read_bytes() == b"pedido"


@pytest.fixture
async def small(on_sqlite, tmp_path):
    site = await on_sqlite("first").start(SERVICES)
    await site.stack.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace="loja"))
    await site.repasse("backup", "b.zip")
    return tmp_path / "b.zip"


def entries_of(path):
    with zipfile.ZipFile(path) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def pack(path, entries, **manifest):
    entries = entries | {"repasse-backup.json": json.dumps(json.loads(entries["repasse-backup.json"]) | manifest)}
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in entries.items():
            packed.writestr(name, content)


async def test_any_damage_is_refused_or_harmless(small, tmp_path):
    whole, entries, chance, refusals = small.read_bytes(), entries_of(small), random.Random(1), 0
    # Both ends are headers, whose damage each reads differently.
    for place in [*range(0, 300, 3), *range(len(whole) - 330, len(whole), 2), *chance.sample(range(len(whole)), 50)]:
        flipped = whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        small.write_bytes(flipped if place % 10 else whole[:place])
        try:
            manifest = archive.unpack(small, tmp_path / "out")
        except CommandError:
            refusals += 1
        else:
            assert all((tmp_path / "out" / name).read_bytes() == entries[name] for name in manifest.entries)
    assert refusals > 150


async def test_a_damaged_or_newer_archive_is_refused_before_anything_changes(small, on_sqlite, tmp_path):
    site, entries = on_sqlite("second"), entries_of(small)
    revisions = json.loads(entries["repasse-backup.json"])["revisions"]
    pack(tmp_path / "format.zip", entries, format=2, release="9.0", revisions="of another kind")
    pack(tmp_path / "tables.zip", entries, release="9.0", revisions=revisions | {"crm": "9999"})
    pack(tmp_path / "lacking.zip", {name: one for name, one in entries.items() if name != "crm.db"})
    (tmp_path / "cut.zip").write_bytes(small.read_bytes()[:-100])
    expected = {"format": "(9.0)", "tables": "(9.0)", "lacking": "damaged", "cut": "damaged", "none": "No such"}
    for name, words in expected.items():
        assert words in (await site.repasse("restore", f"{name}.zip", "--replace", status=1)).err
    assert not site.settings.data_dir.exists()


async def test_an_older_archive_is_migrated(small, on_sqlite, tmp_path):
    entries = entries_of(small)
    (older := tmp_path / "older.db").write_bytes(entries["config.db"])
    with closing(sqlite3.connect(older)) as file:
        file.executescript(
            "ALTER TABLE config_workspaces DROP is_deleted; DROP TABLE config_last_versions;"
            "ALTER TABLE config_drafts DROP row_ids; ALTER TABLE config_versions DROP row_ids;"
            "UPDATE config_schema SET version_num = '0010'"
        )
    revisions = json.loads(entries["repasse-backup.json"])["revisions"] | {"config": "0010"}
    pack(small, entries | {"config.db": older.read_bytes()}, revisions=revisions)
    await (site := on_sqlite("second")).repasse("restore", small)
    await (await site.start(["config"])).stack.config.GetDraft(pb.GetDraftRequest(workspace="loja"))


async def test_a_backup_says_where_it_looked_and_overwrites_only_a_backup(small, on_sqlite, tmp_path):
    site = on_sqlite("first")
    (tmp_path / "loja.yaml").write_text("workspace: loja")
    assert "is no backup" in (await site.repasse("backup", "loja.yaml", status=1)).err
    await site.repasse("backup", "b.zip", "--workspace", "", status=2)
    other = await (await on_sqlite("other").start(SERVICES)).stack.new_workspace()
    for options in ((), ("--workspace", other)):
        assert "is a backup of loja" in (await on_sqlite("other").repasse("backup", "b.zip", *options, status=1)).err
    assert "has: loja" in (await site.repasse("backup", "b.zip", "--workspace", "lojas", status=1)).err
    assert "/typo has no" in (await site.repasse("backup", "b.zip", "--data-dir", "typo", status=1)).err
    assert (entries_of(small).keys() > {"crm.db"}, list(tmp_path.glob("b.zip.*")), (tmp_path / "typo").exists()) == (
        True,
        [],
        False,
    )
