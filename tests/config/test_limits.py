"""Files and requests that are large or odd."""

import pytest
from hypothesis import given, settings

from repasse.config.rules.review import review
from repasse.config.rules.validation import validate
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.config.teams import chain, fields_of, llm, router, saying, team, with_documents
from tests.support.messages import messages
from tests.support.refusals import refused

pytestmark = pytest.mark.one_database


@pytest.fixture
def stack(stack, transport):
    return stack.over(transport)


def crowd(agents):
    groups = [llm(f"g{group}", *(llm(f"n{n}") for n in range(99))) for group in range(4)]
    return team(router(*groups, llm("rest", *(llm(f"n{n}") for n in range(agents - 402)))))


def funnel(name, stages):
    return {"name": name, "stages": [{"name": f"s{n}"} for n in range(stages)]}


TOO_LARGE = {
    "500 agents": lambda: (crowd(501), "agents"),
    "500 stages": lambda: (team(funnels=[funnel("a", 250), funnel("b", 251)]), "funnels"),
    "500 items": lambda: (team(llm(variables={f"v{n}": "" for n in range(501)})), "agents[0].variables"),
    "20,000 values": lambda: (team(scripts=[{"rules": [{"contains": ["a"] * 500}] * 40}]), ""),
    "4,000,000 bytes": lambda: (team(skills=[{"body": "a" * 100_000}] * 41), ""),
    "48,000,000 bytes": lambda: (with_documents({"path": "a.txt", "content": b"a" * 48_000_001}), "knowledge"),
    "8 levels": lambda: (team(chain(40)), "agents[0]"),
    "the limit is 200": lambda: (team(llm("a" * 100_000)), "agents[0].name"),
}


@pytest.mark.parametrize("limit", TOO_LARGE)
async def test_a_file_past_a_limit_of_size_is_not_even_kept_as_a_draft(tenant, limit):
    file, field = TOO_LARGE[limit]()
    with refused("INVALID_FILE", field) as caught:
        await tenant.edit(file)
    assert limit in caught.value.message
    reviewed = await tenant.ReviewFile(file=file)
    assert (list(reviewed.agents), fields_of(reviewed.faults)) == ([], [field])


async def test_a_team_of_500_agents_is_published(tenant):
    assert (await tenant.Publish(file=crowd(500))).created


@pytest.mark.parametrize(
    ("field", "most"), [("name", 200), ("role", 500), ("description", 4_000), ("instruction", 100_000), ("icon", 16)]
)
def test_texts_are_limited_in_characters_not_bytes(field, most):
    assert validate(team({**llm(), field: "ã" * most})).faults == []
    assert fields_of(validate(team({**llm(), field: "ã" * (most + 1)})).faults) == [f"agents[0].{field}"]


async def test_a_flood_of_faults_is_cut_short_and_still_arrives(tenant):
    file = team(router(*(llm(f"n{n}", tools=[f"t{tool}" for tool in range(400)]) for n in range(3))))
    faults = (await tenant.ValidateFile(file=file)).faults
    assert (len(faults), faults[-1].message) == (1_001, "there are more than 1,000 faults; mend these first")
    with refused("INVALID_FILE", *fields_of(faults)):
        await tenant.Publish(file=file)


async def test_a_file_too_deep_to_decode_is_refused(tenant):
    file = team()
    agent = file.agents[0]
    for _ in range(99):
        agent = agent.sub_agents.add()
    with refused("INVALID_ARGUMENT") as caught:
        await tenant.Publish(file=file)
    assert "nested too deeply" in caught.value.message


async def test_a_file_of_countless_empty_parts_is_refused_before_it_is_decoded(tenant):
    file = WorkspaceFile.FromString(WorkspaceFile(funnels=[{}]).SerializeToString() * 100_000)
    with refused("INVALID_ARGUMENT") as caught:
        await tenant.ValidateFile(file=file)
    assert "more than 100,000 values" in caught.value.message


async def test_any_other_text_comes_back_as_it_was_sent(tenant):
    text = "Joa\u0303o 👩🏽‍⚖️ \u202eשלום\ufeff\uffff\U0010ffff '; -- %s \\x00"
    await tenant.Publish(file=team(llm(text, instruction=f"{text}\r\n\x01")), comment=text)
    await tenant.CreateApiKey(name=text)
    version = await tenant.current()
    agent, (key,) = version.file.agents[0], (await tenant.ListApiKeys()).api_keys
    assert (agent.name, agent.instruction, version.comment, key.name) == (text, f"{text}\r\n\x01", text, text)


@pytest.mark.parametrize(
    ("rpc", "fields", "field"),
    [
        ("Publish", {"file": saying("a\0b")}, "file.agents[0].instruction"),
        ("ValidateFile", {"file": team(llm(variables={"a": "\0"}))}, "file.agents[0].variables"),
        ("Publish", {"file": team(), "comment": "\0"}, "comment"),
        ("Publish", {"file": team(), "comment": "a" * 1_001}, "comment"),
        ("Publish", {}, "file"),
        ("UpdateDraft", {"file": team()}, "etag"),
        ("UpdateDraft", {"etag": "a"}, "file"),
        ("CreateApiKey", {"name": "\0"}, "name"),
        ("CreateApiKey", {"name": "a" * 201}, "name"),
        ("RotateApiKey", {"grace": {"seconds": 30 * 86_400 + 1}}, "grace"),
        ("RotateApiKey", {"grace": {"seconds": -1}}, "grace"),
        ("RevokeApiKey", {"id": "\0"}, "id"),
        ("GetDocument", {"sha256": "\0"}, "sha256"),
        ("SetSecret", {"name": "a-b", "value": "a"}, "name"),
        ("SetSecret", {"name": "a" * 65, "value": "a"}, "name"),
        ("SetSecret", {"name": "a"}, "value"),
        ("SetSecret", {"name": "a", "value": "a" * 16_385}, "value"),
        ("ReviewFile", {"language_code": "fr"}, "language_code"),
        ("ListVersions", {"page_size": -1}, "page_size"),
        ("ListSecrets", {"page_token": "a"}, "page_token"),
    ],
)
async def test_a_bad_request_is_refused_by_field(tenant, rpc, fields, field):
    with refused("INVALID_ARGUMENT", field):
        await getattr(tenant, rpc)(**fields)


@settings(max_examples=150)
@given(messages(WorkspaceFile, words=("", "a", "A", "a*", "{{a}}", "scripted/a", "{}", "[", "a.md", "http://[")))
def test_any_draft_can_be_checked_and_reviewed(file):
    report = validate(file)
    assert all(finding.message for finding in (*report.faults, *report.warnings))
    trees = review(file)
    assert [tree.name for tree in trees] == [root.name for root in file.agents]
    assert all(0 <= tree.least_model_calls <= tree.most_model_calls for tree in trees)
