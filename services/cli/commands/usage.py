"""`repasse usage`: what workspaces have spent on models."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from repasse.v1.config_pb2 import ListWorkspacesRequest
from repasse.v1.usage_pb2 import GetUsageRequest, GetUsageResponse, UsageTotal

from ...client import Client, pages
from ...client.sheets import Cell, write_csv
from ...runtime.errors import NotFound, PermissionDenied
from ...runtime.workspaces import owning_workspace
from ...team.agents import TIME_ZONE, zone_of
from ..failures import CommandError
from ..local import connect, outline_of
from ..money import amount, written
from ..options import AsCsv, FirstDay, LastDay, Month, Separator, days_of
from ..running import on_event_loop
from ..terminal import count, note, say, shortened, show_table

app = typer.Typer(add_completion=False)

_PARTS = ("day", "agent", "model")
_COUNTS = (
    "model_calls",
    "input_tokens",
    "cached_input_tokens",
    "cache_write_tokens",
    "output_tokens",
    "unpriced_calls",
    "unreported_calls",
)
_SUMS = (*_COUNTS, "cost_micros", "cache_savings_micros")
_HEADERS = ("Calls", "Input", "Cached", "Output", "Cost")


@app.command()
@on_event_loop
async def usage(
    workspace: Annotated[
        str,
        typer.Argument(
            metavar="[WORKSPACE]",
            show_default=False,
            help="The workspace's name. Default: a row for each, which needs the operator's key.",
        ),
    ] = "",
    month: Month = None,
    first: FirstDay = None,
    last: LastDay = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="PARTS",
            help="Sum by any of `day`, `agent` and `model`, as in `agent,model`. Default: all three, for one "
            "workspace.",
        ),
    ] = None,
    as_csv: AsCsv = False,
    separator: Separator = ",",
) -> None:
    """Show what a workspace, or each one, has spent on models. Days are the workspace's own."""
    parts, days = _parts_of(by, default=_PARTS if workspace else ()), days_of(month, first, last)
    async with connect() as client:
        names = [workspace] if workspace else await _all_workspaces(client)
        found = {name: await _usage_of(client, name, *days) for name in names}
    if as_csv:
        sys.stdout.buffer.write(write_csv(_sheet(found, parts), separator=separator))
    elif workspace:
        _show_one(workspace, found[workspace], parts)
    else:
        _show_all(found, parts)
    if unpriced := sorted({row.model for one in found.values() for row in one.rows if row.unpriced_calls}):
        mend = "REPASSE_PROFILES__<NAME>__INPUT_PRICE and __OUTPUT_PRICE give later calls a price"
        note((f"Unpriced, and so in no cost: {shortened(', '.join(unpriced), 500)}. {mend}.", "yellow"))


def _parts_of(by: str | None, default: Sequence[str]) -> Sequence[str]:
    if by is None:
        return default
    if not (named := {part.strip().lower() for part in by.split(",")}) <= set(_PARTS):
        raise typer.BadParameter("name any of day, agent and model, with commas between", param_hint="--by")
    return [part for part in _PARTS if part in named]


async def _all_workspaces(client: Client) -> list[str]:
    try:
        listing = pages(client.config.ListWorkspaces, ListWorkspacesRequest())
        return [workspace.name async for page in listing for workspace in page.workspaces]
    except PermissionDenied:
        raise CommandError("only the operator's key sees all workspaces; name yours: repasse usage WORKSPACE") from None


async def _usage_of(client: Client, workspace: str, first: date | None, last: date | None) -> GetUsageResponse:
    request = GetUsageRequest(workspace=workspace)
    if first or last:
        zone = ZoneInfo(TIME_ZONE)
        with suppress(NotFound):  # The ledger outlasts a workspace.
            zone = zone_of(await outline_of(client, owning_workspace(workspace)))
        # A day that the period touches counts whole, and no clock is changed around noon.
        if first:
            request.start_time.FromDatetime(datetime.combine(first, time(11), zone))
        if last:
            request.end_time.FromDatetime(datetime.combine(last, time(13), zone))
    return await client.router.GetUsage(request)


def _grouped(found: GetUsageResponse, parts: Sequence[str]) -> list[tuple[tuple[str, ...], bool, UsageTotal]]:
    """Each group's parts, whether it is the sandbox's, and its sums. Only agents keep the sandbox apart."""
    if not parts:
        return [((), False, found.total)]
    groups: dict[tuple[tuple[str, ...], bool], UsageTotal] = {}
    for row in found.rows:
        key = tuple(getattr(row, part) for part in parts), row.sandbox and "agent" in parts
        total = groups.setdefault(key, UsageTotal())
        for name in _SUMS:
            setattr(total, name, getattr(total, name) + getattr(row, name))
    return [(*key, groups[key]) for key in sorted(groups)]


def _sheet(found: dict[str, GetUsageResponse], parts: Sequence[str]) -> Iterator[Sequence[Cell]]:
    apart = ["sandbox"] if "agent" in parts else []
    yield "workspace", *parts, *apart, *_COUNTS, "cost_usd", "cost", "currency", "cache_savings_usd"
    for name, one in found.items():
        currency = one.currency if one.HasField("currency") else None
        for key, sandbox, total in _grouped(one, parts):
            costs = [None if _is_unpriced(total) else amount(total.cost_micros, each) for each in (None, currency)]
            flag = ["yes" if sandbox else "no" for _ in apart]
            saved = None if _is_unpriced(total) else amount(total.cache_savings_micros, None)
            counts = (getattr(total, field) for field in _COUNTS)
            yield name, *key, *flag, *counts, *costs, one.currency.code or "USD", saved


def _show_one(name: str, found: GetUsageResponse, parts: Sequence[str]) -> None:
    say((name, "bold"), f", from {found.first_day} to {found.last_day}")
    if found.rows:
        total = ("Total", *[""] * (len(parts) - 1), *_figures(found.total, found))
        show_table((*map(str.capitalize, parts), *_HEADERS), [*_rows(found, parts), total])
    else:
        say("No model was called.")
    _show_savings(found.total, found)
    if unreported := found.total.unreported_calls:
        say(f"The provider reported no usage for {count(unreported, 'call')}, as when one fails or is cut off.")
    if found.limits.monthly_cost_micros:
        say(f"This month: {_against_cap(found)}.")


def _show_all(found: dict[str, GetUsageResponse], parts: Sequence[str]) -> None:
    if not found:
        say("There are no workspaces; create one with `repasse workspaces create NAME`.")
        return
    rows = [(name, *row, _against_cap(one)) for name, one in found.items() for row in _rows(one, parts)]
    sums = {field: sum(getattr(one.total, field) for one in found.values()) for field in _SUMS}
    rows.append(("Total", *[""] * len(parts), *_figures(UsageTotal(**sums), GetUsageResponse()), ""))
    show_table(("Workspace", *map(str.capitalize, parts), *_HEADERS, "This month's cap"), rows)
    _show_savings(UsageTotal(**sums), GetUsageResponse())


def _show_savings(total: UsageTotal, found: GetUsageResponse) -> None:
    if (saved := total.cache_savings_micros) > 0:
        share = saved / (total.cost_micros + saved)
        say(f"Caching saved {_money(saved, found)}: {share:.0%} of what these calls would have cost.")
    elif saved:
        say(f"Caching cost {_money(-saved, found)} more than it saved.")


def _rows(found: GetUsageResponse, parts: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for key, sandbox, total in _grouped(found, parts):
        names = (
            f"{shortened(text, 200) or '-'}{' (sandbox)' * (sandbox and part == 'agent')}"
            for part, text in zip(parts, key, strict=True)
        )
        yield *names, *_figures(total, found)


def _figures(total: UsageTotal, found: GetUsageResponse) -> tuple[str, ...]:
    cost = _money(total.cost_micros, found)
    if total.unpriced_calls:
        cost = "unpriced" if _is_unpriced(total) else f"{cost} + {total.unpriced_calls:,} unpriced"
    numbers = total.model_calls, total.input_tokens, total.cached_input_tokens, total.output_tokens
    return *(f"{number:,}" for number in numbers), cost


def _money(micros: int, found: GetUsageResponse) -> str:
    return written(micros) + (f" ({written(micros, found.currency)})" if found.HasField("currency") else "")


def _is_unpriced(total: UsageTotal) -> bool:
    return 0 < total.unpriced_calls == total.model_calls


def _against_cap(found: GetUsageResponse) -> str:
    if not (cap := found.limits.monthly_cost_micros):
        return ""
    share = "reached" if found.month_cost_micros >= cap else f"{100 * found.month_cost_micros // cap}%"
    return f"{written(found.month_cost_micros)} of {written(cap)} ({share})"
