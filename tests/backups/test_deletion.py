"""A deleted workspace leaves only its totals, and a new one of its name meets nothing of it."""

import asyncio

from repasse.v1 import config_pb2 as pb
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from tests.router.office import Hold, agent, prompt
from tests.support.refusals import refused
from tests.support.stack import ADMIN_KEY, SERVICES
from tests.support.waiting import eventually

# They need a failed send, a cap or ten minutes, and go by their `workspace` column as most others do.
SELDOM_USED = {"channels_failures", "router_cap_marks", "router_deliveries", "config_jobs"}


def delete(stack, name):
    return stack.config.DeleteWorkspace(pb.DeleteWorkspaceRequest(workspace=name))


def naming(rows, text):
    return {table for table, own in rows.items() if text in repr(own)}


async def test_no_table_and_no_store_holds_anything_of_it_but_its_totals(new_installation, new_storage):
    site = await new_installation(**new_storage()).start()
    empty = await site.rows()
    desk = await site.open_business("loja_azul")
    spent, filled = (await desk.GetUsage()).total, await site.rows()
    unused = {table for table in filled if not filled[table]} - SELDOM_USED
    assert unused <= {"config_last_versions", "router_media_pieces", "channels_rate_limits"}
    await delete(site.stack, "loja_azul")

    left = await site.rows()
    own = {table: [row for row in rows if row[0] != ""] for table, rows in left.items() if rows != empty[table]}
    assert {table for table, rows in own.items() if rows} == {"router_ledger", "config_last_versions"}
    assert (naming(left, "loja_azul"), naming(left, "Sofia"), site.files()) == ({"router_ledger"}, set(), [])
    assert ((await desk.GetUsage()).total, spent.cost_micros > 0) == (spent, True)
    on_disk = b"".join(file.read_bytes() for file in site.settings.data_dir.glob("*.db*"))
    assert [
        text for text in (b"Oi, loja_azul", b"Sobre loja_azul", b"Ligar", b"5531988887777") if text in on_disk
    ] == []
    with refused("KEY_INVALID"):
        await site.stack.stub(ConfigServiceStub, desk.key.key).GetWorkspace(
            pb.GetWorkspaceRequest(workspace="loja_azul")
        )
    with refused("WORKSPACE_NOT_FOUND"):
        await delete(site.stack, "loja_azul")


async def test_a_turn_in_flight_leaves_nothing_and_a_neighbour_and_a_successor_are_untouched(
    new_installation, new_storage, model
):
    site = await new_installation(**new_storage()).start(SERVICES)
    old, neighbour = site.desk("loja"), site.desk("loja2")
    for desk in (old, neighbour):
        await site.stack.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace=desk.workspace))
        await desk.publish(agent("Sofia", funnel="Comercial"))
        await desk.send(request_id="1")
    for address in ("a", "b"):
        await old.CreateContact(address=address)
        await old.AddTag(address=address, tag="segredo")
    model.play(Sofia=(held := Hold()))
    await old.enqueue("tarde")
    await held.reached()
    deleting = asyncio.ensure_future(delete(site.stack, "loja"))

    async def is_unlisted():
        return len((await site.stack.config.ListWorkspaces(pb.ListWorkspacesRequest())).workspaces) == 1

    await eventually(is_unlisted)
    with refused("WORKSPACE_EXISTS"):
        await site.stack.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace="loja"))
    held.release()
    await deleting
    assert naming(await site.rows(), "'loja'") <= {"router_ledger"}

    await site.stack.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace="loja"))
    await old.publish(agent("Bia", funnel="Outro"), funnels=[{"name": "Outro", "stages": [{"name": "Novo"}]}])
    (reply,) = (await old.send("de novo", request_id="1")).replies
    assert (reply.agent, await old.stage(), await old.history()) == ("Bia", "Novo", ["de novo", "ok"])
    assert ("segredo" in prompt(model.calls[-1]), await neighbour.history()) == (False, ["oi", "ok"])


async def test_it_goes_on_after_a_stop_and_channels_catches_up_when_it_starts(new_installation, tmp_path):
    site = await new_installation(data_dir=tmp_path / "data").start()
    await site.open_business("loja_azul")
    await site.stop()
    await site.start(["config"])
    with refused("DEADLINE_EXCEEDED"):
        await site.stack.config.DeleteWorkspace(pb.DeleteWorkspaceRequest(workspace="loja_azul"), timeout=1)
    await site.repasse("backup", "b.zip")
    assert "has no workspace" in (await site.repasse("restore", "b.zip", "--workspace", "loja_azul", status=1)).err
    await site.stop()
    await site.start()

    async def is_gone():
        return naming(await site.rows(), "loja_azul") == {"router_ledger"}

    await eventually(is_gone)


async def test_the_command_asks_for_the_name(new_installation, tmp_path):
    site = await new_installation(data_dir=tmp_path / "data").start(SERVICES)
    name, env = await site.stack.new_workspace(), {"REPASSE_ADDRESS": site.stack.address, "REPASSE_API_KEY": ADMIN_KEY}
    for typed in ("", "y\n", f"{name}x\n"):
        await site.repasse("workspaces", "delete", name, stdin=typed, env=env, status=1)
        assert name in (await site.repasse("workspaces", "list", env=env)).out
    assert "Type its name" in (await site.repasse("workspaces", "delete", name, stdin=f"{name}\n", env=env)).err
    assert (
        "no workspace" in (await site.repasse("workspaces", "delete", name, "--confirm", name, env=env, status=1)).err
    )
