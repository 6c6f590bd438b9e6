"""Which provider a run gets, and what each model is sent."""

import pytest

from repasse.executor.models import http_client
from repasse.runtime.settings import Settings
from repasse.team.profiles import profile_of
from tests.executor.runs import CRM, Executor, calling
from tests.support.fake_model import KEY, Answer
from tests.support.media import pdf
from tests.support.ports import free_port
from tests.support.stack import running

ROUTING = {"routing_only": True, "targets": [{"name": "Sofia"}]}


def sent(call, *fields):
    return {field: call.body[field] for field in fields if field in call.body}


@pytest.mark.parametrize(
    ("model", "takes"),
    [
        ("chat/qwen3", True),
        ("responses/gpt-4.1", True),
        ("responses/gpt-6-luna", False),
        ("chat/openai/o3", False),
        ("chat/anthropic/claude-sonnet-5-6", False),
        ("claude/claude-haiku-5-5", False),
        ("claude/qwen3", False),
    ],
)
async def test_sampling_is_sent_only_to_a_model_that_takes_it(run, fake, model, takes):
    assert (await run(model=model, temperature=0)).outcome.text == "ok"
    assert sent(fake.calls[0], "temperature", "top_p") == ({"temperature": 0, "top_p": 0.95} if takes else {})
    assert fake.calls[0].model == model.partition("/")[2]


@pytest.mark.parametrize(
    ("model", "field", "default"),
    [
        ("chat/qwen3:8b", "max_tokens", None),
        ("chat/gpt-oss:20b", "max_tokens", None),
        ("chat/gpt-6-luna", "max_completion_tokens", None),
        ("responses/gpt-6-luna", "max_output_tokens", None),
        ("claude/claude-haiku-5-5", "max_tokens", 16_000),
    ],
)
async def test_max_tokens_goes_under_each_apis_name(run, fake, model, field, default):
    await run(model=model)
    await run(model=model, max_tokens=300)
    assert [call.body.get(field) for call in fake.calls] == [default, 300]


@pytest.mark.parametrize(
    ("model", "choice"),
    [
        ("responses/gpt-6-luna", "required"),
        ("chat/gpt-6-luna", "required"),
        ("claude/claude-haiku-5-5", {"type": "any"}),
        ("claude/claude-sonnet-5-6", None),
        ("chat/qwen3", None),
    ],
)
async def test_only_a_routing_only_run_forces_a_tool_and_only_where_the_model_allows(run, fake, model, choice):
    await run(model=model, **ROUTING)
    await run(model=model, targets=ROUTING["targets"])
    assert [call.body.get("tool_choice") for call in fake.calls] == [choice, None]


async def test_an_operator_can_override_a_profile(fake):
    override = {"models": "chat/qwen*", "sampling": False, "forced_tools": True, "max_tokens": 99}
    profiles = {"qwen": override | {"max_tokens_field": "max_completion_tokens"}}
    async with running(["executor"], providers=fake.providers, profiles=profiles) as stack:
        await Executor(stack, "chat/qwen3")(**ROUTING)
    wanted = {"tool_choice": "required", "max_completion_tokens": 99}
    assert sent(fake.calls[0], "top_p", "max_tokens", *wanted) == wanted


async def test_a_provider_limited_to_some_workspaces_serves_no_other(fake):
    async with running(["executor"], providers={"chat": fake.providers["chat"] | {"workspaces": "pacheco"}}) as stack:
        run = Executor(stack, "chat/qwen3")
        admitted = [await run(workspace=name) for name in ("pacheco", "pacheco~sandbox")]
        refused = await run(workspace="serafim")
    assert ([ran.outcome.text for ran in admitted], len(fake.calls)) == (["ok", "ok"], 2)
    assert (refused.failure, "has no provider 'chat'" in refused.outcome.failure.message) == ("CONFIGURATION", True)


async def test_the_built_in_providers_read_their_sdks_variables(fake, monkeypatch):
    for name, base_url in (("OPENAI", f"{fake.url}/v1"), ("ANTHROPIC", fake.url)):
        monkeypatch.setenv(f"{name}_API_KEY", f"{KEY}\n")
        monkeypatch.setenv(f"{name}_BASE_URL", base_url)
    async with running(["executor"]) as stack:
        texts = [(await Executor(stack, model)()).outcome.text for model in ("openai/gpt-6-luna", "Anthropic/claude-x")]
    assert (texts, {call.api for call in fake.calls}) == (["ok", "ok"], {"responses", "anthropic"})


@pytest.mark.parametrize(
    ("model", "mend"),
    [
        ("openai/gpt-6-luna", "set OPENAI_API_KEY"),
        ("keyless/a", "set REPASSE_PROVIDERS__KEYLESS__API_KEY"),
        ("bare/a", "set REPASSE_PROVIDERS__BARE__API on"),
        ("nowhere/a", "set REPASSE_PROVIDERS__NOWHERE__BASE_URL"),
        ("other/a", "it may use: anthropic, bare"),
    ],
)
async def test_a_provider_that_is_not_set_up_says_what_to_set(fake, model, mend):
    providers = {
        "keyless": {"api": "chat", "base_url": fake.url},
        "bare": {"base_url": fake.url, "api_key": KEY},
        "nowhere": {"api": "chat", "api_key": KEY},
    }
    async with running(["executor"], providers=providers) as stack:
        ran = await Executor(stack, model)()
    assert (ran.failure, mend in ran.outcome.failure.message, ran.steps("model_call")) == ("CONFIGURATION", True, [])


@pytest.mark.parametrize(
    "model", ["deepseek-v4-flash", "gpt-6-luna", "gpt-6-astra", "gpt-6.1-sol", "openai/gpt-oss-120b"]
)
async def test_each_model_gets_through_a_tool_loop_with_its_quirks(run, fake, model):
    fake.replay(calling("add_tag", tag="bpc"), "{}")
    history = [{"text": "Oi"}, {"assistant": True, "text": "Olá"}]
    ran = await run(model=f"chat/{model}", history=history, output_schema='{"type": "object", "properties": {}}', **CRM)
    assert (ran.outcome.text, len(fake.calls)) == ("{}", 2)


async def test_an_operator_can_add_fields_headers_and_a_query(fake, monkeypatch):
    for name, value in {
        "PROVIDERS__AZURE__API": "chat",
        "PROVIDERS__AZURE__API_KEY": KEY,
        "PROVIDERS__AZURE__BASE_URL": f"{fake.url}/v1?api-version=2026-01-01",
        "PROVIDERS__AZURE__EXTRA_HEADERS": '{"X-Title": "Loja"}',
        "PROFILES__A__MODELS": "azure/*",
        "PROFILES__A__EXTRA_BODY": '{"metadata": {"Team": "a"}}',
        "PROFILES__B__MODELS": "*",
        "PROFILES__B__EXTRA_BODY": '{"top_p": null}',
    }.items():
        monkeypatch.setenv(f"REPASSE_{name}", value)
    async with running(["executor"]) as stack:
        await Executor(stack, "azure/qwen3")()
    (call,) = fake.calls
    assert (dict(call.query), call.headers["x-title"]) == ({"api-version": "2026-01-01"}, "Loja")
    assert sent(call, "metadata", "top_p") == {"metadata": {"Team": "a"}}


async def test_a_makers_variables_go_to_that_maker_alone(fake, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ours")
    for name, base_url in (("OPENAI", f"{fake.url}/v1?a=1"), ("ANTHROPIC", f"{fake.url}?a=1")):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
        monkeypatch.setenv(f"{name}_BASE_URL", base_url)
        monkeypatch.setenv(f"{name}_CUSTOM_HEADERS", "X-Team: ours")
    async with running(["executor"], providers=fake.providers) as stack:
        for provider in ("openai", "anthropic", *fake.providers):
            await Executor(stack, f"{provider}/qwen3")()
    assert [list(call.headers.values()).count("ours") for call in fake.calls] == [3, 1, 0, 0, 0]
    assert [call.query.get("a") for call in fake.calls] == ["1", "1", None, None, None]


@pytest.mark.parametrize("status", [200, 500])
async def test_an_answer_past_the_limit_is_not_read(run_on_each_api, fake, monkeypatch, status):
    monkeypatch.setattr(http_client, "MAX_BYTES", 50_000)
    fake.replay(Answer(status=status, raw=" " * 60_000))
    assert "more than 50000 bytes" in (await run_on_each_api()).outcome.failure.message


async def test_a_compressed_answer_is_read_and_bounded_by_its_real_size(run_on_each_api, fake, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_BYTES", 50_000)
    fake.replay(Answer("Oi", compressed=True), Answer("a" * 60_000, compressed=True))
    assert (await run_on_each_api()).outcome.text == "Oi"
    assert "more than 50000 bytes" in (await run_on_each_api()).outcome.failure.message


@pytest.mark.parametrize("bypassed", ["", "127.0.0.1", "example.test, http://127.0.0.1"])
async def test_the_environments_proxy_is_used_unless_the_host_is_excepted(fake, monkeypatch, bypassed):
    nobody = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("HTTP_PROXY", nobody if bypassed else fake.url)
    monkeypatch.setenv("NO_PROXY", bypassed)
    provider = fake.providers["chat"] | {"base_url": f"{fake.url if bypassed else nobody}/v1"}
    async with running(["executor"], providers={"chat": provider}) as stack:
        assert (await Executor(stack, "chat/qwen3")()).outcome.text == "ok"


async def test_gemini_reads_a_pdf_and_goes_on_from_another_models_call(run, fake):
    fake.replay(
        calling("add_tag", tag="a"), Answer(status=402), Answer(calls=[("add_tag", {"tag": "b"})], thinking=True), "Li."
    )
    bill = {"media_id": "m", "mime_type": "application/pdf", "content": pdf(1)}
    ran = await run(fallback_models=[{"model": "chat/gemini-3.5-flash"}], input_files=[bill], **CRM)
    assert (ran.outcome.text, [file.content for file in fake.calls[-1].files]) == ("Li.", [bill["content"]])
    assert (fake.calls[-1].model, len(fake.calls[-1].tool_results)) == ("gemini-3.5-flash", 2)


def test_a_providers_host_has_quirks_of_its_own():
    urls = {"azure": "https://loja.openai.azure.com/openai/v1", "gateway": "https://openrouter.ai/api/v1"}
    settings = Settings(providers={name: {"api": "chat", "base_url": url} for name, url in urls.items()})
    assert profile_of("azure/atendimento", settings).max_tokens_field == "max_completion_tokens"
    assert not profile_of("gateway/google/gemini-3.5-flash", settings).pdf_as_image


async def test_extra_headers_may_have_accents_and_do_not_spoil_the_request(fake):
    headers = {"X-Title": "Ação", "content-length": "2", "USER-AGENT": "loja"}
    providers = {
        name: provider | {"extra_headers": headers, "base_url": provider["base_url"] + "//"}
        for name, provider in fake.providers.items()
    }
    async with running(["executor"], providers=providers) as stack:
        for name in providers:
            assert (await Executor(stack, f"{name}/qwen3")()).outcome.text == "ok"
    assert [(call.headers["x-title"], call.headers["user-agent"]) for call in fake.calls] == [("Ação", "loja")] * 3


async def test_a_failed_connection_is_named_by_its_cause(fake):
    provider = fake.providers["chat"] | {"base_url": f"http://127.0.0.1:{free_port()}/v1"}
    async with running(["executor"], providers={"chat": provider}) as stack:
        ran = await Executor(stack, "chat/qwen3")(may_wait=True)
    assert "(ConnectionRefusedError)" in ran.outcome.failure.message
