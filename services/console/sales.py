"""What the contacts, the board and the reports share: funnels and tags on offer, deals' values, the form of CSV."""

import re

from babel.numbers import format_currency, format_decimal, get_currency_symbol

from repasse.v1.crm_pb2 import CountDealsRequest, ListFunnelsRequest, ListTagsRequest
from repasse.v1.workspace_pb2 import Funnel, WorkspaceFile

from ..team.money import amount_of, cents_in
from ..team.stages import funnel_named
from ..translation import PORTUGUESE, language, locale
from .endpoints import RequestContext

_MAX_TAGS = 500
_AMOUNT = re.compile(r"([0-9]+|[1-9][0-9]{0,2}([.,\s])[0-9]{3}(\2[0-9]{3})*)([.,][0-9]{1,2})?")


async def funnels_in_use(context: RequestContext) -> list[Funnel]:
    """The published ones, and then those that a version dropped with deals still in them."""
    if not (context.outline.agents or context.outline.funnels):
        return []
    published, dropped = [], []
    for funnel in (await context.api.crm.ListFunnels(ListFunnelsRequest(workspace=context.workspace))).funnels:
        if funnel_named(context.outline, funnel.name):
            published.append(funnel)
        elif (
            await context.api.crm.CountDeals(CountDealsRequest(workspace=context.workspace, funnel=funnel.name))
        ).deals:
            dropped.append(funnel)
    return published + dropped


async def tags_in_use(context: RequestContext) -> list[str]:
    """The first by name, and the one that the page is filtered by."""
    request = ListTagsRequest(workspace=context.workspace, page_size=_MAX_TAGS)
    tags = (await context.api.crm.ListTags(request)).tags
    return [tag for tag in dict.fromkeys([*tags, context.text("tag")]) if tag]


class Money:
    """Deals' values, as the reader's language writes the workspace's currency."""

    def __init__(self, file: WorkspaceFile) -> None:
        self.code = file.currency.code or "USD"
        self.symbol = get_currency_symbol(self.code, locale())

    def shown(self, cents: int) -> str:
        return format_currency(amount_of(cents), self.code, locale=locale(), decimal_quantization=not cents % 100)

    def typed(self, cents: int) -> str:
        """For a control, which is empty while a deal has no value."""
        return format_decimal(amount_of(cents), "#,##0.00", locale=locale()) if cents else ""

    def read(self, typed: str) -> int:
        """Raises ValueError, for an amount in another currency too, and for a fraction of a cent."""
        own = [self.symbol, self.code, "$", *(["reais", "real"] if self.code == "BRL" else [])]
        currency = "|".join(map(re.escape, own))
        bare = re.sub(f"^({currency})|({currency})$", "", typed.strip(), flags=re.IGNORECASE).strip()
        if typed.strip() and not _AMOUNT.fullmatch(bare):
            raise ValueError(typed)
        return cents_in(bare or "0")


def csv_separator() -> str:
    """The one that a spreadsheet in the reader's language expects."""
    return ";" if language() == PORTUGUESE else ","
