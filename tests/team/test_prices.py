import random
from datetime import UTC, datetime

import genai_prices
import pytest
from pydantic import ValidationError

from repasse.executor.models.usage import estimate_of_text, usage_in
from repasse.runtime.settings import Settings
from repasse.team.prices import Price, Usage, price_list, price_of
from repasse.team.profiles import profile_of

NOW = datetime.now(UTC)
USAGE = Usage(input=1_000, output=100, cached_input=400, cache_write=200)
PROVIDERS = {
    "fast": {"api": "chat", "base_url": "https://api.groq.com/openai/v1"},
    "gateway": {"api": "chat", "base_url": "https://openrouter.ai/api/v1"},
    "local": {"api": "chat", "base_url": "http://127.0.0.1:8000/v1"},
    "openai": {"base_url": "http://127.0.0.1:8001/v1"},
}


def price(model, work="chat", **own):
    return price_of(model, work, Settings(providers=PROVIDERS, profiles={"own": {"models": "*", **own}}))


def test_a_cost_is_what_the_library_itself_makes_it_in_every_tier_and_at_every_hour():
    chance, compared = random.Random(1), 0
    for seller in price_list():
        for model in seller.models:
            if (ours := Price({}, (seller, model))).covers("chat"):
                given = chance.choice([1_000, 100_000, 100_001, 272_001, 900_000])
                usage, now = Usage(given, 500, given // 3, given // 5), NOW.replace(hour=chance.randrange(24))
                theirs = genai_prices.Usage(
                    input_tokens=given, output_tokens=500, cache_read_tokens=given // 3, cache_write_tokens=given // 5
                )
                dollars = model.calc_price(theirs, seller, genai_request_timestamp=now).total_price
                assert abs(ours.of_text(usage, now) - dollars * 10**9) <= 1, (seller.id, model.id)
                compared += 1
    assert compared > 1_000


@pytest.mark.parametrize(
    ("model", "seller"),
    [
        ("anthropic/claude-haiku-5-5", "anthropic"),
        ("anthropic/claude-sonnet-5-6", "anthropic"),
        ("anthropic/claude-opus-5-6", "anthropic"),
        ("openai/gpt-6-luna", "openai"),
        ("openai/gpt-6.3-astra", "openai"),
        ("fast/openai/gpt-oss-120b", "groq"),
        ("gateway/openai/gpt-oss-120b", "openrouter"),
        ("local/gpt-6-luna", None),
        ("openai/no-such-model", None),
        ("openai/text-embedding-3-small", None),
    ],
)
def test_the_seller_is_known_by_its_url_or_else_its_name_and_never_by_the_models(model, seller):
    found = price(model)
    assert (found and found.entry[0].id) == seller


def test_the_operators_price_wins_and_half_a_price_is_none():
    assert price("openai/gpt-6-luna", input_price=2, output_price=10).of_text(USAGE, NOW) == 3_000_000
    apart = price("local/x", input_price=2, output_price=10, cache_read_price=0.5, cache_write_price=3)
    assert apart.of_text(USAGE, NOW) == (400 * 2 + 400 * 0.5 + 200 * 3 + 100 * 10) * 1_000
    listed = price("openai/gpt-6-luna").of_text(Usage(output=100), NOW)
    assert price("openai/gpt-6-luna", input_price=0).of_text(USAGE, NOW) == listed > 0
    assert price("local/x", input_price=2) is None
    assert price("local/x", "embedding", input_price=2).of_text(Usage(input=5), NOW) == 10_000
    assert price("local/x", input_price=0, output_price=0).of_text(USAGE, NOW) == 0
    assert price("scripted/x", input_price=1, output_price=1).of_text(USAGE, NOW) == 0
    settings = Settings(profiles={"own": {"models": "*", "input_price": 1}})
    assert profile_of("local/x", settings) == profile_of("local/x", None)


def test_audio_is_priced_by_the_minute_or_by_the_token_and_not_at_all_if_that_is_unknown():
    by_minute, by_token = price("openai/whisper-1", "transcription"), price("openai/gpt-4o-transcribe", "transcription")
    assert (by_minute.of_audio(Usage(), 60, NOW), by_minute.of_audio(Usage(), 0, NOW)) == (6_000_000, None)
    assert by_token.of_audio(Usage(100, 10, audio_input=80), 60, NOW) == (20 * 2.5 + 80 * 6 + 10 * 10) * 1_000
    assert by_token.of_audio(Usage(), 60, NOW) is None
    assert price("local/x", "transcription", minute_price=0.01).of_audio(Usage(), 30, NOW) == 5_000_000
    assert price("local/x", "transcription") is None


@pytest.mark.parametrize("written", ["-1", "nan", "inf", "1,5", "1e9"])
def test_a_price_that_is_no_amount_is_refused(written):
    with pytest.raises(ValidationError):
        price("local/x", input_price=written)


@pytest.mark.parametrize(
    ("report", "usage"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 16}, Usage(9, 7)),
        (
            {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3}},
            Usage(9, 0, 4, 3),
        ),
        ({"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cache_write_tokens": 3}}, Usage(9, 2, 0, 3)),
        ({"input_tokens": 2, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 3}, Usage(9, 0, 4, 3)),
        ({"input_tokens": 9, "input_token_details": {"audio_tokens": 8}}, Usage(9, audio_input=8)),
        ({"prompt_tokens": -5, "completion_tokens": "2", "prompt_tokens_details": []}, Usage()),
        (None, Usage()),
    ],
)
def test_usage_is_read_in_each_apis_words(report, usage):
    assert usage_in(report) == usage


def test_an_estimate_takes_a_file_at_a_flat_rate_and_no_more_output_than_was_allowed():
    request = b'{"url":"data:image/jpeg;base64,' + b"A" * 400_000 + b'"}'
    assert estimate_of_text(request, None, 2, None) == Usage(1_506, 100)
    assert estimate_of_text(b"a" * 400, None, 600, 300) == Usage(100, 300)
