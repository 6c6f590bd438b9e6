"""What providers say when they will not answer, or have not finished."""

import json

import pytest

from repasse.executor.models.dialogue import Fault
from repasse.executor.models.finish_reasons import cut_short
from repasse.executor.models.provider_errors import refusal, status_of
from tests.support.fake_model import Answer

USAGE_LIMITS = "You have reached your specified API usage limits."


@pytest.mark.parametrize(
    ("status", "said", "what"),
    [
        (400, USAGE_LIMITS, "credit"),
        (400, "You have reached your specified workspace API usage limits.", "credit"),
        (400, "Your credit balance is too low", "credit"),
        (400, "This organization has been disabled.", "account"),
        (404, "not_found_error", "model"),
        (429, "insufficient_quota", "credit"),
        (429, "credit_balance_exhausted", "credit"),
        (429, "project_spend_limit_exceeded", "credit"),
        (429, "organization_usage_limit_exceeded", "credit"),
        (429, "billing_not_active", "credit"),
        (429, "access_terminated", "account"),
        (400, "billing_hard_limit_reached", "credit"),
        (400, "model_not_found", "model"),
        (400, "API key not valid.", "key"),
        (400, "Please pass a valid API key", "key"),
        (400, "API key expired.", "key"),
        (400, "User location is not supported for the API use.", "account"),
        (429, "Your prepayment credits are depleted.", "credit"),
        (429, "Your project has exceeded its monthly spending cap.", "credit"),
        (429, "GenerateRequestsPerDayPerProjectPerModel-FreeTier", "credit"),
        (400, "acme/old is not a valid model ID", "model"),
        (403, "Key limit exceeded", "credit"),
        (429, "Rate limit exceeded: free-models-per-day", "credit"),
        (400, "blocked_api_access", "credit"),
        (400, "organization_restricted", "account"),
        (400, "model_decommissioned", "model"),
        (400, "model_terms_required", "account"),
        (402, "Insufficient Balance", "credit"),
        (400, "Model Not Exist", "model"),
        (401, "", "key"),
    ],
)
def test_a_refusal_of_the_account_is_known_whatever_its_status(status, said, what):
    error = refusal(status, json.dumps({"error": {"message": said}}), {})
    assert (error.fault, error.refusal) == (Fault.BARRED, what)


@pytest.mark.parametrize(
    ("status", "said", "fault"),
    [
        (429, "You exceeded your current quota, check your plan and billing details. RequestsPerMinute", Fault.OUTAGE),
        (429, "Rate limit reached on tokens per minute. Upgrade at /settings/billing", Fault.OUTAGE),
        (400, "Invalid schema for function 'billing'", Fault.LASTING),
        (403, "This model requires moderation. Your input was flagged", Fault.LASTING),
        (status_of({"code": "image_parse_error"}), "", Fault.LASTING),
        (413, "Request too large. Upgrade at /settings/billing", Fault.TOO_LONG),
    ],
)
def test_a_busy_minute_or_a_faulty_request_is_not_one(status, said, fault):
    error = refusal(status, said, {})
    assert (error.fault, error.refusal) == (fault, "")


async def test_a_refused_account_goes_to_the_next_model_and_with_none_may_be_waited_for(run_on_each_api, fake):
    bad_key = Answer(status=400, raw='[{"error": {"code": 400, "message": "API key not valid: AIza...9f3a"}}]')
    fake.replay(Answer(status=400, raw=json.dumps({"error": {"message": USAGE_LIMITS}})), bad_key)
    ran = await run_on_each_api(fallback_models=[{"model": "chat/spare"}])
    assert [call.refusal for call in ran.steps("model_call")] == ["credit", "key"]
    assert (ran.failure, ran.outcome.failure.passing, "9f3a" in str(ran.events)) == ("MODEL", True, False)


@pytest.mark.parametrize("reason", [None, "", "stop", "STOP", "eos", "tool_calls", "end_turn", "stop_sequence"])
def test_a_response_that_finished_is_whole(reason):
    assert cut_short(reason, "completed") is None


@pytest.mark.parametrize(
    ("reasons", "fault"),
    [
        (["MAX_TOKENS"], Fault.LASTING),
        (["model_length"], Fault.LASTING),
        (["SAFETY"], Fault.LASTING),
        (["content_filter: PROHIBITED_CONTENT"], Fault.LASTING),
        (["function_call_filter: MALFORMED_FUNCTION_CALL"], Fault.GARBLED),
        (["stop", "RECITATION"], Fault.GARBLED),
        (["OTHER"], Fault.GARBLED),
        (["repetition"], Fault.GARBLED),
        (["network_error"], Fault.OUTAGE),
        (["model_context_window_exceeded"], Fault.TOO_LONG),
    ],
)
def test_any_other_is_cut_short(reasons, fault):
    assert cut_short(*reasons).fault is fault


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (
            "chat/gemini-3",
            {"choices": [{"message": {"content": "R$ 1"}, "finish_reason": "content_filter: RECITATION"}]},
        ),
        ("claude/claude-x", {"content": [{"type": "text", "text": "R$ 1"}], "stop_reason": "something_new"}),
    ],
)
async def test_a_cut_sentence_is_never_the_answer(run, fake, model, body):
    fake.replay(Answer(raw=json.dumps(body)), "Custa R$ 190.")
    assert (await run(model=model)).outcome.text == "Custa R$ 190."
