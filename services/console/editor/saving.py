"""The one handler that saves any of the editor's forms.

Whatever stops a save, the answer is the same page, drawn from the same draft, with all that was typed in it.
"""

import copy

from starlette.datastructures import URL
from starlette.responses import Response

from repasse.v1.router_pb2 import DraftInstructionRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...team.rows import completed, with_ids, without_ids
from ...translation import _
from ..endpoints import RequestContext
from . import actions, drafts, forms
from .merging import MINE, THEIRS
from .pages import Refusal, draw, part_in
from .parts import Part, part_at
from .questions import questions
from .renaming import NAMING_FIELDS, note_former_id, with_renames_followed
from .uploads import add_uploads, uploads_in
from .workers import in_a_worker


async def save(context: RequestContext) -> Response:
    base, typed = drafts.unpacked(context.text("base")), forms.edits_in(context.form)
    forms.apply(part_in(context, base), forms.typed_over_in(context.form))
    if isinstance(outcome := await _save(context, base, typed), Response):
        return outcome
    outcome.awaits_upload = bool(uploads_in(context))
    return await draw(context, base, part_in(context, base), typed, outcome)


async def _save(context: RequestContext, base: WorkspaceFile, typed: forms.Edits) -> Response | Refusal:
    part, action = part_in(context, copy.deepcopy(base)), context.text("action")
    choices = {name.removeprefix("choice."): context.text(name) for name in context.form if name.startswith("choice.")}
    if unreadable := forms.apply(part, typed):
        error = errors.InvalidArgument(_("Nothing was saved: mend the marked fields."), reason="UNREADABLE")
        return Refusal(error, unreadable=unreadable)
    if context.text("awaits_upload") and not uploads_in(context):
        why = _("Nothing was saved, because the file that you chose is no longer selected. Choose it again.")
        return Refusal(errors.InvalidArgument(why, reason="NOT_UPLOADED"))
    try:
        part = await _with_renames(context, base, part, typed)
        contents, asked = await add_uploads(context, part, choices)
        if not all(question.chosen for question in asked):
            why = _("A document has almost the same name. Nothing is saved until you choose.")
            return Refusal(errors.Aborted(why, reason="CONFLICT"), questions=asked)
        latest = with_ids(await context.draft()) if action else base
        address = actions.act(part, context.text("tab"), action, context.text("request_id"), latest)
        mine = await in_a_worker(context.workspace, completed, part.file) if contents else part.file
        sides = {key: side for key, side in choices.items() if side in (MINE, THEIRS)}
        saved = await drafts.save(context, base, mine, sides, contents)
    except drafts.Contested as contested:
        why = _("Someone else changed the same thing meanwhile. Nothing is saved until you choose.")
        asked += questions(contested.conflicts, mine, contested.theirs)
        return Refusal(errors.Aborted(why, reason="CONFLICT"), questions=asked)
    except errors.Unauthenticated:
        raise
    except errors.RepasseError as error:
        return Refusal(error)
    if action == "write" and part.kind == "agents" and (now := part_at(saved, part.slug)):
        return await _propose(context, now, part)
    if not action:
        address = part.url(context.text("tab"), flag=context.text("flag"))
    response = context.done(_("Removed from the draft") if action == "delete" else _("Saved in the draft"), address)
    if (to := URL(response.headers["location"]).path).startswith("/team/") and not part_at(saved, to[len("/team/") :]):
        response.headers["location"] = "/team"
    return response


async def _with_renames(context: RequestContext, base: WorkspaceFile, part: Part, typed: forms.Edits) -> Part:
    if "id" in typed and "renamed_from" not in typed:
        note_former_id(part.message, with_ids(await context.version()), base)
    if any(name.rpartition(".")[2] in NAMING_FIELDS for name in typed):
        return part_in(context, await in_a_worker(context.workspace, with_renames_followed, base, part.file))
    return part


async def _propose(context: RequestContext, part: Part, seen: Part) -> Response:
    """The model's instruction stands in the form as if it had been typed, and the person saves or discards it.

    It stands over the instruction that they had seen, so saving it asks before it replaces anyone else's.
    """
    request = DraftInstructionRequest(
        workspace=context.workspace,
        file=without_ids(part.file),
        agent_id=part.lineage[0].message.id,
        sub_agents=part.names[1:],
        guidance=context.text("guidance"),
    )
    try:
        written = await context.api.router.DraftInstruction(request)
    except errors.RepasseError as error:
        why = _("Your changes are saved, but no instruction was written. Check the agent's model, and try again.")
        refusal = Refusal(type(error)(why, reason="NOT_WRITTEN"), cause=error.message)
        return await draw(context, seen.file, seen, {}, refusal)
    part.message.instruction = seen.message.instruction
    return await draw(context, part.file, part, {"instruction": [written.instruction]}, proposed=True)
