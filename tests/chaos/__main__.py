"""`make chaos`: sends traffic while killing services, and checks that every message was answered once."""

import asyncio
import gc
import os
import shutil
import signal
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from tests.chaos import report
from tests.chaos.mutants import MUTANTS
from tests.chaos.plan import Plan
from tests.chaos.trial import Trial
from tests.support.environment import isolate_environment
from tests.support.pgbouncer import find_pgbouncer
from tests.support.postgres import find_postgres

Safeguard = StrEnum("Safeguard", list(MUTANTS))
console = Console()
_PLAIN_PROGRESS_SECONDS = 15


def main(
    seed: Annotated[int, typer.Option(help="Fixes the messages and the faults.")] = Plan.seed,
    messages: Annotated[int, typer.Option(min=1)] = Plan.messages,
    conversations: Annotated[int, typer.Option(min=1, max=100_000)] = Plan.conversations,
    seconds: Annotated[float, typer.Option(min=1, help="The span over which all is spread.")] = Plan.seconds,
    faults: Annotated[int, typer.Option(min=0, help="Kills and freezes of a service.")] = Plan.faults,
    database_restarts: Annotated[int, typer.Option(min=0)] = Plan.database_restarts,
    lease: Annotated[float, typer.Option(min=1, help="Seconds. A freeze lasts a little longer.")] = Plan.lease,
    model_failures: Annotated[float, typer.Option(min=0, max=1, help="The share that fail.")] = Plan.model_failures,
    outage: Annotated[float, typer.Option(min=0, help="Seconds for which the provider is down.")] = Plan.outage,
    pgbouncer: Annotated[bool, typer.Option("--pgbouncer", help="Goes through it, in transaction mode.")] = False,
    channels: Annotated[bool, typer.Option("--channels", help="From WhatsApp's webhook to its send endpoint.")] = False,
    without: Annotated[Safeguard | None, typer.Option(help="Runs a copy of the router that lacks this.")] = None,
    keep_logs: Annotated[bool, typer.Option("--keep-logs", help="Keeps the services' logs of a clean run.")] = False,
):
    """Send traffic while killing services, and check that every message was answered once. Exits 1 if not."""
    if not find_postgres():
        console.print("This needs PostgreSQL's server programs: install them, or put `initdb` on the PATH.")
        raise typer.Exit(2)
    if pgbouncer and not find_pgbouncer():
        console.print("--pgbouncer needs PgBouncer on the PATH.")
        raise typer.Exit(2)
    isolate_environment()
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # It would otherwise remark on every process that is started.
    folder = Path(tempfile.mkdtemp(prefix="repasse-chaos-"))
    console.print(f"The services log to {folder}", highlight=False)
    sizes = (messages, conversations, seconds, faults, database_restarts, lease, model_failures, outage)
    plan = Plan(seed, *sizes, pgbouncer, channels)
    # A full collection of a long run's records would stall this process for longer than the checker allows a send.
    gc.set_threshold(20_000, 10, 1_000_000)
    trial = asyncio.run(_watch(Trial(plan, folder, without)))
    report.show(trial, console)
    report.keep(trial)
    if any(trial.violations.values()):
        console.print(f"Every violation, the timeline and the logs are in {folder}", highlight=False)
        raise typer.Exit(1)
    if not keep_logs:
        shutil.rmtree(folder)


async def _watch(trial):
    running = asyncio.create_task(trial.run())
    # A frozen service would outlive this process, so it must get to end them.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(trial.phase, total=trial.plan.messages)
        while not (await asyncio.wait([running], timeout=0.2 if console.is_terminal else _PLAIN_PROGRESS_SECONDS))[0]:
            accepted, status = trial.backend.accepted if trial.backend else 0, _status(trial)
            progress.update(bar, completed=accepted, description=status)
            if not console.is_terminal:
                console.print(f"{accepted}/{trial.plan.messages} {status}")
    if running.cancelled():
        raise typer.Exit(128 + signal.SIGTERM)
    return running.result()


def _status(trial):
    if trial.phase == "reading the histories":
        return f"{trial.phase}: {len(trial.records):,}"
    if trial.phase != "sending":
        return trial.phase
    planned = trial.plan.faults + trial.plan.database_restarts + bool(trial.plan.outage)
    busy = "".join(f"{share:.0%} busy, " for _, share, _ in trial.machine.samples[-1:])
    return f"{busy}faults {trial.faults.struck.total()}/{planned}, down: {', '.join(trial.faults.down) or 'none'}"


typer.run(main)
