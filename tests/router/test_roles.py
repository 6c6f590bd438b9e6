"""What each role sees within the RPCs that it may call, and how its name signs what it does."""

from types import SimpleNamespace

import pytest

from repasse.v1 import config_pb2
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.crm_pb2_grpc import CrmServiceStub
from repasse.v1.roles_pb2 import ROLE_ATTENDANT, ROLE_BUILDER, ROLE_OPERATOR, ROLE_OWNER
from repasse.v1.router_pb2_grpc import RouterServiceStub
from tests.config.teams import Tenant
from tests.router.office import PHONE, agent, sales, using
from tests.support.refusals import refused

pytestmark = pytest.mark.one_database

HIDDEN = "só-da-equipe"


@pytest.fixture
def sqlite_stack(sqlite_stack, transport):
    return sqlite_stack.over(transport)


async def person(office, name, role):
    """The office as a new key sees it, with that key's `id`, and the config service as `config`."""
    stack = office.stack
    made = await stack.config.CreateApiKey(
        config_pb2.CreateApiKeyRequest(workspace=office.workspace, name=name, role=role)
    )
    stubs = {"router": RouterServiceStub, "crm": CrmServiceStub, "config": ConfigServiceStub}
    own = office.on(SimpleNamespace(**{service: stack.stub(kind, made.key) for service, kind in stubs.items()}))
    own.id, own.config = made.api_key.id, Tenant(stack, office.workspace, made.key)
    return own


def reveals(*responses):
    return any(HIDDEN.encode() in response.SerializeToString() for response in responses)


async def test_an_attendant_learns_nothing_of_the_teams_prompts(open_team, model):
    root = agent("Sofia", instruction=f"{HIDDEN} {{{{tom}}}}", variables={"tom": HIDDEN}, skills=["vender"])
    office = await open_team(root, skills=[{"name": "vender", "description": "Vendas", "body": HIDDEN}])
    model.play(Sofia=using("load_skill", "Olá!", name="vender"))
    ana, bia = await person(office, "Ana", ROLE_ATTENDANT), await person(office, "Bia", ROLE_BUILDER)
    asked = {"contact": {"address": PHONE}, "text": "oi"}

    turn = await bia.send(request_id="1", show_prompts=True, variables={"tom": HIDDEN})
    assert reveals(turn.trail[0])
    assert reveals(await bia.conversation())
    streams = [[event async for event in each.StreamMessage(**asked)] for each in (ana, bia)]
    assert [reveals(*events) for events in streams] == [False, True]
    seen = (await ana.GetTurn(id=turn.id)).turn
    assert [step.WhichOneof("kind") for step in seen.trail] == ["model_call", "tool_call", "model_call"]
    outline = (await ana.config.GetWorkspace()).outline
    assert ([root.name for root in outline.agents], outline.funnels[0].name) == (["Sofia"], "Comercial")
    assert not reveals(seen, outline, await ana.send(request_id="1"), await ana.conversation())

    for rpc in (ana.SendMessage, ana.EnqueueMessage, lambda **fields: anext(ana.StreamMessage(**fields))):
        for admission in ({"show_prompts": True}, {"variables": {"tom": "x"}}):
            with refused("ROLE_TOO_LOW"):
                await rpc(**asked, **admission)


@pytest.mark.parametrize(
    ("role", "author", "signed"),
    [
        (ROLE_ATTENDANT, "", "Ana"),
        (ROLE_BUILDER, "Outra", "Ana"),
        (ROLE_OWNER, "", "Ana"),
        (ROLE_OWNER, "Outra", "Outra"),
    ],
)
async def test_a_keys_name_signs_what_it_does_and_only_an_owner_gives_another(open_team, role, author, signed):
    office = await open_team(sales())
    ana = await person(office, "Ana", role)
    await ana.RecordMessage(contact={"address": PHONE}, text="Olá", author=author, pause=True)
    await ana.AddNote(address=PHONE, text="Ligar", author=author)
    await ana.MoveDeal(address=PHONE, funnel="Comercial", stage="SDR", author=author)

    (message,), (note,), moves = [await office.records(kind) for kind in ("message", "note", "move")]
    paused = (await office.PauseConversation(conversation_id=(await office.conversation()).id)).conversation
    assert (message.agent, message.key_id) == (paused.paused_by, paused.pause_key_id) == (signed, ana.id)
    assert (await office.ResumeConversation(conversation_id=paused.id)).conversation.paused_by == ""
    assert {(actor.name, actor.key_id) for actor in (note.actor, moves[-1].actor)} == {(signed, ana.id)}


async def test_a_key_keeps_its_role_through_rotation_and_signs_its_versions(open_team):
    office = await open_team(sales())
    owner, bia = await person(office, "Zé", None), await person(office, "bia", ROLE_BUILDER)
    await bia.config.Publish(file=office.file(agent("Sofia")))
    await owner.config.Rollback(version=1)
    versions = (await bia.config.ListVersions()).versions
    assert [(each.author, each.key_id) for each in versions] == [("Zé", owner.id), ("bia", bia.id), ("", "")]

    rotated = await owner.config.RotateApiKey(id=bia.id, grace={"seconds": 3_600})
    caller = await Tenant(office.stack, office.workspace, rotated.key).GetCaller()
    assert (caller.key_id, caller.name, caller.role) == (rotated.api_key.id, "bia", ROLE_BUILDER)
    assert (await owner.config.GetCaller()).role == ROLE_OWNER
    await owner.config.RevokeApiKey(id=(await owner.config.CreateApiKey(name="Saiu")).api_key.id)
    assert (await bia.config.ListPeople()).names == ["bia", "Zé"]
    for role in (ROLE_OPERATOR, 9):
        with refused("INVALID_ARGUMENT", "role"):
            await owner.config.CreateApiKey(role=role)
