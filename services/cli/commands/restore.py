"""`repasse restore`: says what a backup would replace and repeat, and then restores it."""

import asyncio
import signal
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...runtime.errors import Unavailable
from ..failures import CommandError
from ..local import settings_in
from ..options import DataDir, confirm, workspace_option
from ..running import interrupt_on_sigterm, on_event_loop
from ..terminal import count, note, say

if TYPE_CHECKING:
    from ..backups.restoring import Restore

app = typer.Typer(add_completion=False)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An archive that `repasse backup` wrote.")],
    workspace: Annotated[
        str | None, workspace_option("Restore only this workspace. Default: all in the archive.")
    ] = None,
    data_dir: DataDir = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace workspaces that exist, without asking.")] = False,
    resend: Annotated[
        bool | None,
        typer.Option(
            show_default=False,
            help="Send what was unfinished, or leave it to staff. Resend only if the services stopped before the "
            "backup, or contacts may get it twice. Default: ask.",
        ),
    ] = None,
) -> None:
    """Restore a backup, into SQLite or PostgreSQL.

    It calls no server. It opens the database as `serve` does, and touches no other workspace.

    It asks before it replaces a workspace or sends what was unfinished. A script answers with `--replace`, and
    `--resend` or `--no-resend`. Without an answer that is needed, nothing changes.
    """
    from ..backups.restoring import Restore

    # Or the unpacked copy would be left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = settings_in(data_dir)
    with tempfile.TemporaryDirectory(prefix="repasse-") as folder:
        plan = on_event_loop(Restore.prepare)(settings, file, workspace, Path(folder))
        _describe(plan)
        if plan.replaced and not replace and not _ask("Replace?", "--replace"):
            raise CommandError("nothing was changed")
        if plan.unfinished and resend is None:
            resend = _ask("Send them? With no, they go to the queue for staff", "--resend or --no-resend")
        _carry_out(plan, give_up=bool(plan.unfinished and not resend))


def _describe(plan: "Restore") -> None:
    from ..backups.services import place_of

    made = plan.manifest.create_time.astimezone().strftime("%Y-%m-%d %H:%M")
    note(f"The backup is of {made}, and has {', '.join(plan.manifest.workspaces) or 'no workspace'}.")
    note(f"It goes into {place_of(plan.settings)}{', as a new installation' * plan.is_new}.")
    if plan.replaced:
        lost = "What happened there since is lost, but for opt-outs and erasures."
        note((f"It would replace {', '.join(plan.replaced)}. {lost}", "yellow"))
    for name in plan.namesakes:
        note((f"The {name} that is there is not the one that was backed up. Its keys would reach this data.", "yellow"))
    if len(plan.replaced) < len(plan.workspaces):
        note("Opt-outs, erasures and revoked keys from after the backup are not in it. Make them again.")
    if plan.returning_keys:
        note((f"These keys will work again: {', '.join(plan.returning_keys)}", "yellow"))
    if plan.unreadable_secrets:
        note(("Unless the services have the REPASSE_SECRET_KEY of these secrets, set them again:", "yellow"))
        note(f"  {', '.join(plan.unreadable_secrets)}")
    if plan.unfinished:
        note(("These were unfinished. If the services ran on after the backup, contacts may get them twice:", "yellow"))
        for kind, number in plan.unfinished.items():
            note(f"  {kind}: {number:,}")
    if plan.arrivals:
        note((f"{count(plan.arrivals, 'webhook')} had just come in, and may be answered a second time.", "yellow"))


def _ask(question: str, options: str) -> bool:
    return confirm(question, f"nothing was changed; add {options} to go on", abort=False)


@on_event_loop
async def _carry_out(plan: "Restore", *, give_up: bool) -> None:
    interrupt_on_sigterm()
    if give_up:
        await plan.give_up_unfinished()
    await plan.write_rows()
    try:
        missing = await plan.write_files()
    except (Unavailable, OSError, KeyboardInterrupt, asyncio.CancelledError) as error:
        why = str(error) or "it was interrupted"
        raise CommandError(f"the rows are restored, but not every file: {why}. Run this again with --replace") from None
    say((f"Restored {', '.join(plan.workspaces) or 'nothing'}.", "green"))
    if missing:
        note((f"The backup lacks {count(missing, 'file')} that messages refer to.", "yellow"))
    if plan.new_key:
        note(
            f"Its secrets open with a new key in {plan.settings.data_dir.resolve()}. "
            "If your services have a REPASSE_SECRET_KEY, set it here too, and restore again."
        )
