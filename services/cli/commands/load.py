"""`repasse load`: how a deployment answers at a steady rate."""

import secrets
from typing import Annotated

import typer

from repasse.v1.turn_pb2 import Turn

from ...client import Client
from ...runtime.times import seconds_in
from ..local import check_ready, client_settings
from ..options import AgentId, AsJson, Workspace, duration_of
from ..running import on_event_loop
from ..terminal import count, print_json, progress, say
from ..traffic import Measurement, measure

app = typer.Typer(add_completion=False)

_TEXT = "Olá, gostaria de mais informações."
_MAX_RATE = 10_000
_MAX_MESSAGES = 10_000_000
_NOTABLE_LAG_SECONDS = 0.1


@app.command()
@on_event_loop
async def load(
    workspace: Workspace,
    rate: Annotated[float, typer.Option(help="Messages a second, in all: up to 10,000.")] = 10,
    conversations: Annotated[int, typer.Option(min=1, help="New contacts, who write in rotation.")] = 100,
    duration: Annotated[str, typer.Option(metavar="DURATION", help="How long to send for.")] = "30s",
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--message",
            "-m",
            metavar="TEXT",
            help="What each contact says. Repeat it for a sequence. Default: a greeting in Portuguese.",
        ),
    ] = None,
    agent_id: AgentId = "",
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait for each outcome.")] = "60s",
    as_json: AsJson = False,
) -> None:
    """Send messages at a steady rate, and report reply times.

    The messages are real. They call the team's models and tools, and leave contacts, deals and follow-ups on the
    channel `load`, so publish the file under another workspace name for this.

    Messages leave on a fixed schedule, however slowly they are answered, and each one's time counts from its place in
    that schedule. Nothing is retried. The report has p50, p95 and p99 of the answered messages, the turns by status and
    the errors by reason. It exits 1 unless every message was answered.
    """
    if not 0 < rate <= _MAX_RATE:
        raise typer.BadParameter(f"must be above 0 and at most {_MAX_RATE:,}", param_hint="--rate")
    total = round(rate * seconds_in(duration_of("--duration", duration)))
    if not 1 <= total <= _MAX_MESSAGES:
        raise typer.BadParameter(f"makes {total:,} messages; send 1 to {_MAX_MESSAGES:,}", param_hint="--duration")
    if not (patience := seconds_in(duration_of("--timeout", timeout))):
        raise typer.BadParameter("must be above 0", param_hint="--timeout")
    script, run = texts or [_TEXT], secrets.token_hex(4)

    # A retry would turn a refusal into a slow answer.
    async with Client(settings=client_settings(), retry=False) as client:

        async def send(number: int) -> Turn:
            round_number, contact = divmod(number, conversations)
            text, address = script[round_number % len(script)], f"load-{run}-{contact}"
            return await client.send(
                workspace, text, contact=address, agent_id=agent_id, channel="load", timeout=patience
            )

        await check_ready(client, workspace)
        with progress("Sending", total) as advance:
            result = await measure(send, rate=rate, total=total, on_outcome=advance)
    if as_json:
        print_json({"rate": rate, "conversations": min(conversations, total), **result.summary()})
    else:
        _show(result)
    if len(result.latencies) < result.sent:
        raise typer.Exit(1)


def _show(result: Measurement) -> None:
    answered = len(result.latencies)
    say(
        (f"{answered:,} of {count(result.sent, 'message')} answered", "bold"),
        f" in {result.seconds:.1f} s ({answered / result.seconds:,.1f} a second)",
    )
    if answered:
        say("Reply time: ", " · ".join(f"{name} {ms:,.0f} ms" for name, ms in result.latency_ms().items()))
    for title, counts in (("Statuses", result.statuses), ("Errors", result.errors)):
        say(f"{title}: ", ", ".join(f"{name} {times:,}" for name, times in counts.most_common()) or "none")
    for name, cause in result.causes.items():
        say((f"First {name}: {cause}", "red"))
    if result.statuses["PAUSED"]:
        say(("Some conversations were paused, as past the team's `bot_cap`; try more --conversations.", "yellow"))
    if result.longest_lag > _NOTABLE_LAG_SECONDS:
        say((f"The generator fell up to {result.longest_lag:.1f} s behind, which the times include.", "yellow"))
