"""What a request to a model costs: the operator's price, or else the one that comes with genai-prices.

The library's updater is never started, so nothing here goes to the network.
"""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..runtime.settings import SCRIPTED, Provider, Settings

if TYPE_CHECKING:
    from genai_prices import types as listed

Work = Literal["chat", "embedding", "transcription"]

_SETTINGS = {"input_price", "output_price", "cache_read_price", "cache_write_price", "minute_price"}
_NANOS = 1e9


class Usage(NamedTuple):
    """In tokens. The input includes its other parts."""

    input: int = 0
    output: int = 0
    cached_input: int = 0
    cache_write: int = 0
    audio_input: int = 0


@dataclass(frozen=True)
class Price:
    own: dict[str, float]
    """The operator's, by the setting's name."""
    entry: "tuple[listed.Provider, listed.ModelInfo] | None" = None

    def of_text(self, usage: Usage, now: datetime) -> int:
        """In billionths of a dollar. The library's own sum takes a hundred times as long."""
        own, rates = self.own, self._rates(now)
        if (fresh := own.get("input_price")) is not None:
            read = written = fresh
        else:
            fresh = _rate(rates.get("input_mtok"), usage)
            read = _rate(rates.get("cache_read_mtok"), usage, fresh)
            written = _rate(rates.get("cache_write_mtok"), usage, fresh)
        per_million = (
            max(usage.input - usage.cached_input - usage.cache_write, 0) * fresh
            + usage.cached_input * own.get("cache_read_price", read)
            + usage.cache_write * own.get("cache_write_price", written)
            + usage.output * own.get("output_price", _rate(rates.get("output_mtok"), usage))
        )
        per_thousand = 0 if "input_price" in own else _rate(rates.get("requests_kcount"), usage)
        return round(per_million * (_NANOS / 1e6) + per_thousand * (_NANOS / 1e3))

    def of_audio(self, usage: Usage, seconds: float, now: datetime) -> int | None:
        """None if the price is by the minute and the length is unknown, or by the token and those are."""
        if (minute := self.own.get("minute_price")) is not None:
            return round(minute * seconds / 60 * _NANOS) if seconds or not minute else None
        if self.own or self.entry is None:
            return self.of_text(usage, now) if usage.input else None
        from genai_prices import Usage as Used

        provider, model = self.entry
        if self._rates(now).get("input_mtok") is not None:
            audio = min(usage.audio_input or usage.input, usage.input)
            known, used = (
                audio > 0,
                Used(input_tokens=usage.input, input_audio_tokens=audio, output_tokens=usage.output),
            )
        else:
            known, used = seconds > 0, Used(audio_seconds=seconds, input_audio_seconds=seconds)
        return (
            round(model.calc_price(used, provider, genai_request_timestamp=now).total_price * 10**9) if known else None
        )

    def covers(self, work: Work) -> bool:
        """Half a price is none, or the other half would pass for free."""
        own, rates = self.own, self._rates(datetime.now(UTC))
        has_input = "input_price" in own or rates.get("input_mtok") is not None
        if work == "chat":
            return has_input and ("output_price" in own or rates.get("output_mtok") is not None)
        if work == "transcription":
            return has_input or "minute_price" in own or (not own and rates.get("audio_hours") is not None)
        return has_input

    def _rates(self, now: datetime) -> dict[str, Any]:
        """Some change on a date, or with the hour."""
        return vars(self.entry[1].get_prices(now)) if self.entry else {}


FREE = Price(dict.fromkeys(_SETTINGS, 0))


def price_of(model: str, work: Work, settings: Settings) -> Price | None:
    """None if `PROVIDER/MODEL` is unpriced."""
    provider, _, name = (model := model.lower()).partition("/")
    if provider == SCRIPTED:
        return FREE
    own: dict[str, float] = {}
    for _, profile in sorted(settings.profiles.items()):
        if any(fnmatchcase(model, pattern) for pattern in profile.models):
            own |= profile.model_dump(include=_SETTINGS, exclude_none=True)
    seller = _seller(provider, settings)
    found = seller.find_model(name, all_providers=price_list()) if seller else None
    if (price := Price(own, (seller, found) if seller and found else None)).covers(work):
        return price
    # The list gives no rates both for free models and for those whose price it does not know.
    return FREE if found and found.id.endswith(":free") else None


def price_settings(model: str, work: Work) -> str:
    """Those with which the operator prices this model."""
    prefix = f"REPASSE_PROFILES__{'_'.join(re.findall('[A-Z0-9]+', model.upper()))}__"
    rates = {"chat": ("INPUT", "OUTPUT"), "embedding": ("INPUT",), "transcription": ("MINUTE",)}[work]
    return ", ".join([f"{prefix}MODELS={model}", *(f"{prefix}{rate}_PRICE" for rate in rates)])


@cache
def price_list() -> "list[listed.Provider]":
    """Takes a tenth of a second and 5 MB, so only a process that needs it loads it."""
    from genai_prices.data import providers

    return providers


def _seller(provider: str, settings: Settings) -> "listed.Provider | None":
    """Known by its URL, or else by its name. A model's name says nothing: the same weights sell at many prices."""
    url = settings.providers.get(provider, Provider()).base_url or ""
    if not url and provider in ("openai", "anthropic"):
        url = os.getenv(f"{provider.upper()}_BASE_URL", "")
    by_url = next((seller for seller in price_list() if re.match(seller.api_pattern, url)), None)
    return by_url or next((seller for seller in price_list() if seller.id == provider), None)


def _rate(price: Any, usage: Usage, otherwise: float = 0) -> float:
    """A prompt that passes a tier's start pays that tier's rate for all its tokens."""
    if price is None:
        return otherwise
    if (tiers := getattr(price, "tiers", None)) is None:
        return float(price)
    return float(next((tier.price for tier in reversed(tiers) if usage.input > tier.start), price.base))
