"""`repasse campaign`: one template, sent once to each contact of an audience."""

import asyncio
import re
import sys
from datetime import datetime
from typing import Annotated

import typer

from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.workspace_pb2 import AllowedHours, Weekday

from ...client import Client, pages
from ...team.agents import zone_of
from ..failures import CommandError
from ..local import connect, outline_of
from ..money import sale_written
from ..options import Workspace, Yes, confirm
from ..running import on_event_loop
from ..terminal import count, local_time, note, progress, say, show_table

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Send a template to many contacts, and follow it.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The campaign's name. A workspace uses each name once.")]
_TIMES = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]
_HOURS = re.compile(r" *([0-9]{1,2}:[0-9]{2}) *[-–] *([0-9]{1,2}:[0-9]{2}) *")
_DAYS = {name.removeprefix("WEEKDAY_")[:3].lower(): day for name, day in Weekday.items() if day}
_POLL_SECONDS = 1
_LINE_SECONDS = 10


@app.command()
def send(
    workspace: Workspace,
    name: Name,
    template: Annotated[str, typer.Option(metavar="NAME", help="One of the connection's templates.")],
    stages: Annotated[
        list[str] | None,
        typer.Option(
            "--stage",
            metavar="STAGE",
            help="Only contacts whose latest deal is in this stage, or `Prefix*` pattern. May be repeated.",
        ),
    ] = None,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tag", metavar="TAG", help="Only contacts with this tag. If it is repeated, they need every one."
        ),
    ] = None,
    funnel: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            show_default=False,
            help="Only contacts with a deal in this funnel. Default: that of the connection's root agent.",
        ),
    ] = "",
    moved_after: Annotated[
        datetime | None,
        typer.Option(
            formats=_TIMES, metavar="YYYY-MM-DD", help="Only deals that entered their stage on this day, or later."
        ),
    ] = None,
    moved_before: Annotated[
        datetime | None,
        typer.Option(formats=_TIMES, metavar="YYYY-MM-DD", help="Only deals that entered their stage before this day."),
    ] = None,
    connection: Annotated[
        str,
        typer.Option(metavar="NAME", show_default=False, help="The connection to send through, if there are several."),
    ] = "",
    start: Annotated[
        datetime | None, typer.Option(formats=_TIMES, metavar="'YYYY-MM-DD HH:MM'", help="When to start. Default: now.")
    ] = None,
    hours: Annotated[
        str, typer.Option(metavar="09:00-18:00", show_default=False, help="The hours in which to send. Default: any.")
    ] = "",
    days: Annotated[
        str, typer.Option(metavar="mon,tue", show_default=False, help="The days on which to send. Default: every day.")
    ] = "",
    per_day: Annotated[
        int,
        typer.Option(
            min=0,
            max=10**9,
            show_default=False,
            help="The most messages in any 24 hours. Default: no limit, or 50 through Evolution.",
        ),
    ] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the count and a sample, and stop.")] = False,
    yes: Yes = False,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for it to end.")] = False,
) -> None:
    """Show who would get a template, ask, and then send it.

    Days and hours are in the workspace's time zone. The audience is fixed at the start, and leaves out whoever has
    opted out, has no phone number or lacks a value that the template needs. A command that is run twice writes to
    nobody twice.
    """
    request = pb.CreateCampaignRequest(
        workspace=workspace,
        name=name,
        audience=pb.Audience(funnel=funnel, stages=stages, tags=tags),
        connection=connection,
        template=template,
        allowed_hours=_allowed_hours(hours, days),
        per_day=per_day,
        dry_run=True,
    )
    whom = _preview(request, {"moved_after": moved_after, "moved_before": moved_before}, start)
    if dry_run:
        return
    if not yes:
        confirm(f"Send it to {whom}?", "a message cannot be taken back; add --yes to send")
    request.dry_run = False
    _start(request, detach=detach)


@app.command("list")
@on_event_loop
async def list_(workspace: Workspace) -> None:
    """List the campaigns, newest first."""
    async with connect() as client:
        request = pb.ListCampaignsRequest(workspace=workspace)
        found = [one async for page in pages(client.router.ListCampaigns, request) for one in page.campaigns]
    if not found:
        say("There is no campaign yet.")
        return
    show_table(
        ("Name", "State", "Starts", "Progress"),
        ((one.name, _state(one), local_time(one.start_time), _counts(one.progress)) for one in found),
    )


@app.command()
@on_event_loop
async def show(
    workspace: Workspace, name: Name, watch: Annotated[bool, typer.Option("--watch", help="Wait for its end.")] = False
) -> None:
    """Show how far a campaign has got, and what has come of it."""
    async with connect() as client:
        if watch:
            await _watch(client, workspace, name)
        await _report(client, workspace, name)


@app.command()
@on_event_loop
async def stop(workspace: Workspace, name: Name) -> None:
    """Stop a campaign for good."""
    async with connect() as client:
        campaign = (await client.router.StopCampaign(pb.StopCampaignRequest(workspace=workspace, id=name))).campaign
    say(f"{campaign.name} is {_state(campaign)}: {_counts(campaign.progress)}.")


def _allowed_hours(hours: str, days: str) -> AllowedHours | None:
    if not (hours or days):
        return None
    if not (span := _HOURS.fullmatch(hours or "00:00-00:00")):
        raise typer.BadParameter("write a span such as 09:00-18:00", param_hint="--hours")
    if not set(named := [day[:3] for day in days.lower().replace(",", " ").split()]) <= _DAYS.keys() or "-" in days:
        raise typer.BadParameter(f"list some of: {','.join(_DAYS)}", param_hint="--days")
    return AllowedHours(start=span[1].zfill(5), end=span[2].zfill(5), days=[_DAYS[day] for day in named])


@on_event_loop
async def _preview(request: pb.CreateCampaignRequest, moved: dict[str, datetime | None], start: datetime | None) -> str:
    """Gives the request its times, and returns how many get it, in words."""
    async with connect() as client:
        file = await outline_of(client, request.workspace)
        zone = zone_of(file)
        for part, name, local in (*((request.audience, *one) for one in moved.items()), (request, "start_time", start)):
            if local:
                getattr(part, name).FromDatetime(local.replace(tzinfo=zone))
        found = await client.router.CreateCampaign(request)
    campaign = found.campaign
    whom = count(campaign.progress.total - found.with_staff, "contact")
    say((whom, "bold"), f" would get {campaign.template.name} through {campaign.connection}.")
    if found.with_staff:
        say(f"Paused or waiting for a person: {found.with_staff:,} more, skipped if that still holds at their turn.")
    for why, number in sorted(found.left_out.items()):
        say(f"Left out: {number:,}, because {why}.")
    if campaign.per_day:
        say(f"At {campaign.per_day:,} a day, it takes {count(-(-campaign.progress.total // campaign.per_day), 'day')}.")
    for one in found.sample:
        say("\n", (" ".join(filter(None, (one.name, one.address))), "bold"), "\n  ", one.text.replace("\n", "\n  "))
    say()
    return f"{whom}, and up to {found.with_staff:,} more" if found.with_staff else whom


@on_event_loop
async def _start(request: pb.CreateCampaignRequest, *, detach: bool) -> None:
    async with connect() as client:
        campaign = (started := await client.router.CreateCampaign(request)).campaign
        say(f"{campaign.name} is on its way to {count(campaign.progress.total - started.with_staff, 'contact')}.")
        note(("It goes on without this command. `repasse campaign stop` stops it.", "dim"))
        if not detach:
            await _watch(client, request.workspace, campaign.id)
            await _report(client, request.workspace, campaign.id)


async def _watch(client: Client, workspace: str, id_: str) -> None:
    """A bar on a terminal, and otherwise a line now and then."""
    request = pb.GetCampaignRequest(workspace=workspace, id=id_, progress_only=True)
    campaign, done, shown, seconds = (await client.router.GetCampaign(request)).campaign, 0, "", 0
    with progress(campaign.name, campaign.progress.total) as advance:
        while campaign.state == pb.CAMPAIGN_STATE_RUNNING:
            for _ in range(done, done := campaign.progress.total - campaign.progress.unsent):
                advance()
            if not sys.stderr.isatty() and not seconds % _LINE_SECONDS and shown != _counts(campaign.progress):
                note(shown := _counts(campaign.progress))
            await asyncio.sleep(_POLL_SECONDS)
            campaign, seconds = (await client.router.GetCampaign(request)).campaign, seconds + _POLL_SECONDS


async def _report(client: Client, workspace: str, id_: str) -> None:
    campaign = (await client.router.GetCampaign(pb.GetCampaignRequest(workspace=workspace, id=id_))).campaign
    file = await outline_of(client, workspace)
    so_far, results = campaign.progress, campaign.results
    say((campaign.name, "bold"), f" is {_state(campaign)}: {_counts(so_far)}.")
    for why, number in sorted(campaign.skipped_because.items()):
        say(f"Skipped: {number:,}, because {why}.")
    counts = so_far.delivered, so_far.read, results.replied, results.opted_out
    say("{:,} delivered, {:,} read, {:,} replied, {:,} opted out.".format(*counts))
    say(f"{results.won:,} won, for {sale_written(results.revenue_cents, file.currency)}.")
    if campaign.stop_reason:
        raise CommandError(f"it stopped itself: {campaign.stop_reason}")


def _state(campaign: pb.Campaign) -> str:
    return pb.CampaignState.Name(campaign.state).removeprefix("CAMPAIGN_STATE_").lower()


def _counts(so_far: pb.CampaignProgress) -> str:
    return f"{so_far.sent:,} of {so_far.total:,} sent, {so_far.failed:,} failed, {so_far.skipped:,} skipped"
