"""The one handler that saves any of the editor's forms.

Whatever stops a save, the answer is the same page, drawn from the same draft, with all that was typed in it.
"""

import copy
import json

from starlette.datastructures import URL
from starlette.responses import Response

from repasse.v1.config_pb2 import Draft
from repasse.v1.router_pb2 import DraftInstructionRequest

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext
from . import actions, drafts, forms
from .merging import MINE, THEIRS, Merged
from .pages import Refusal, draw, part_in
from .parts import Part, part_holding, parts_of
from .paths import dotted, is_within, join, undotted
from .questions import questions
from .renaming import NAMING_FIELDS, with_renames_followed
from .uploads import add_uploads, uploads_in
from .workers import in_a_worker


async def save(context: RequestContext) -> Response:
    typed = forms.edits_in(context.form)
    base = Draft(file=drafts.unpacked(context.text("base")), etag=context.text("etag"))
    if isinstance(outcome := await _save(context, base, typed), Response):
        return outcome
    outcome.awaits_upload = bool(uploads_in(context))
    return await draw(context, base, part_in(context, base.file), typed, outcome)


async def _save(context: RequestContext, base: Draft, typed: forms.Edits) -> Response | Refusal:
    part, action = part_in(context, mine := copy.deepcopy(base.file)), context.text("action")
    if unreadable := forms.apply(part, typed):
        error = errors.InvalidArgument(_("Nothing was saved: mend the marked fields."), reason="UNREADABLE")
        return Refusal(error, unreadable=unreadable)
    if context.text("awaits_upload") and not uploads_in(context):
        why = _("Nothing was saved, because the file that you chose is no longer selected. Choose it again.")
        return Refusal(errors.InvalidArgument(why, reason="NOT_UPLOADED"))
    try:
        if any(name.rpartition(".")[2] in NAMING_FIELDS for name in typed):
            mine = await in_a_worker(context.workspace, with_renames_followed, base.file, mine)
            part = part_in(context, mine)
        contents = await add_uploads(context, part)
        address = actions.act(part, context.text("tab"), action)
        draft, merged = await drafts.save(context, base.file, mine, _choices_in(context), contents)
    except drafts.Contested as contested:
        why = _("Someone else changed the same thing meanwhile. Nothing is saved until you choose.")
        asked = questions(contested.conflicts, mine, contested.theirs)
        return Refusal(errors.Aborted(why, reason="CONFLICT"), questions=asked)
    except errors.Unauthenticated:
        raise
    except errors.RepasseError as error:
        return Refusal(error)
    if action == "write" and part.kind == "agents" and (path := merged.path_of(part.path)):
        return await _propose(context, draft, part_holding(parts_of(draft.file), path))
    response = context.done(_("Removed from the draft") if action == "delete" else _("Saved in the draft"), address)
    has_moved = any(now != was for was, now in merged.moves.items() if is_within(was, part.path))
    rows = draft.etag if has_moved else context.text("rows")
    response.headers["location"] = _after_merging(response.headers["location"], merged, rows)
    if has_moved and not (action or context.text("next")):
        response.headers["x-moves"] = json.dumps(_moved_rows(context, part, merged), separators=(",", ":"))
    return response


def _moved_rows(context: RequestContext, part: Part, merged: Merged) -> dict[str, str]:
    """Where the form's rows stand now, for the page to carry over what was typed in them during the save."""
    rows = {name.removeprefix("field.").rpartition("].")[0] + "]" for name in context.form if "]." in name}
    places = {row: merged.path_of(join(part.path, row)) for row in rows}
    home = merged.path_of(part.path) or ""
    return {row: now.removeprefix(home).lstrip(".") for row, now in places.items() if now}


def _after_merging(address: str, merged: Merged, rows: str) -> str:
    """A part's address holds its position, which someone else may have changed. `rows` changes when rows move."""
    url = URL(address)
    if not url.path.startswith("/team/"):
        return address
    was = undotted(url.path.removeprefix("/team/").removeprefix("settings"))
    if (now := merged.path_of(was)) is None:
        return "/team"
    url = url.replace(path=f"/team/{dotted(now) or 'settings'}")
    if url.fragment and (control := merged.path_of(join(was, undotted(url.fragment.removeprefix("field."))))):
        url = url.replace(fragment=f"field.{dotted(control.removeprefix(now).lstrip('.'))}")
    return str(url.include_query_params(rows=rows) if rows else url)


def _choices_in(context: RequestContext) -> dict[str, str]:
    chosen = ((name, side) for name, side in context.form.items() if name.startswith("choice."))
    return {name.removeprefix("choice."): str(side) for name, side in chosen if side in (MINE, THEIRS)}


async def _propose(context: RequestContext, draft: Draft, part: Part) -> Response:
    """The model's instruction stands in the form as if it had been typed, and the person saves or discards it."""
    request = DraftInstructionRequest(
        workspace=context.workspace,
        file=draft.file,
        agent_id=part.lineage[0].message.id,
        sub_agents=part.names[1:],
        guidance=context.text("guidance"),
    )
    try:
        written = await context.api.router.DraftInstruction(request)
    except errors.RepasseError as error:
        why = _("Your changes are saved, but no instruction was written. Check the agent's model, and try again.")
        return await draw(
            context, draft, part, {}, Refusal(type(error)(why, reason="NOT_WRITTEN"), cause=error.message)
        )
    return await draw(context, draft, part, {"instruction": [written.instruction]}, proposed=True)
