"""The editor's page, and the one handler that saves any of its forms."""

import asyncio
import copy
from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1.config_pb2 import Draft, ListProvidersRequest, ListProvidersResponse, UpdateDraftRequest
from repasse.v1.router_pb2 import DraftInstructionRequest

from ...runtime import errors
from ...team.files import TYPES
from ...translation import _
from ..endpoints import MOST_BODY_BYTES, RequestContext, get, go, post
from . import actions, forms
from .changes import lines_of
from .fields import can_route, inherited_model
from .findings import Placed, review
from .parts import SECTIONS, Part, parts_of, section_of
from .uploads import add_documents, set_content

# Leaves room for the rest of the form.
_MOST_UPLOAD_BYTES = MOST_BODY_BYTES - 2 * 1024 * 1024


async def start(context: RequestContext) -> Response:
    draft = await context.draft()
    if draft.file.agents:
        return go(section_of(draft.file, "agents")[0].url(done=context.text("done")))
    return await _page(context, draft, None)


async def show(context: RequestContext) -> Response:
    draft = await context.draft()
    return await _page(context, draft, _part_in(context, draft))


async def save(context: RequestContext) -> Response:
    draft, edits = await context.draft(), forms.edits_in(context.form)
    if draft.etag != context.text("etag"):
        return await _conflict(context, draft, edits)
    changed = copy.deepcopy(draft)
    part = _part_in(context, changed)
    try:
        if unreadable := forms.apply(part, edits):
            error = errors.InvalidArgument(_("Nothing was saved: mend the marked fields."), reason="UNREADABLE")
            return await _page(context, draft, _part_in(context, draft), edits, error, unreadable=unreadable)
        if part.kind == "knowledge":
            await add_documents(context, part.message)
        elif part.kind == "files":
            await set_content(context, part.message)
        target = actions.act(part, context.text("tab"), context.text("action"))
        if changed != draft:
            request = UpdateDraftRequest(workspace=context.workspace, file=changed.file, etag=draft.etag)
            draft = (await context.api.config.UpdateDraft(request)).draft
    except errors.RepasseError as error:
        if error.reason == "ETAG_MISMATCH":
            return await _conflict(context, await context.draft(), edits)
        return await _page(context, draft, _part_in(context, draft), edits, error)
    if context.text("action") == "write" and part.kind == "agents":
        return await _propose(context, draft, _part_in(context, draft))
    return context.go_back(target)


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
        failure = type(error)(
            _("Your changes are saved, but no instruction was written: %(cause)s", cause=error.message),
            reason="NOT_WRITTEN",
        )
        return await _page(context, draft, part, error=failure)
    return await _page(context, draft, part, {"instruction": [written.instruction]}, proposed=True)


async def _conflict(context: RequestContext, draft: Draft, edits: dict[str, list[str]]) -> Response:
    """Shows the person's edits over the newer draft. Their part may have moved in it, so it is found by its names."""
    same = [part for part in parts_of(draft.file) if part.subject == context.text("subject")]
    part = min(same, key=lambda part: part.slug != context.text("slug"), default=None)
    seen = forms.seen_in(context.form)
    slots = forms.with_rows(forms.slots_of(part, await _offer(context))) if part else ()
    edited = (slot for slot in slots if slot.name in edits)
    contested = {slot.name for slot in edited if forms.fingerprint(slot.shown()) != seen[slot.name]}
    error = errors.Aborted(
        _(
            "Someone else changed the draft meanwhile, so nothing was saved. Your edits are below, "
            "over their version: check them and try again."
        )
        if part
        else _("Someone else removed or renamed what you were editing, so nothing was saved."),
        reason="CONFLICT",
    )
    return await _page(context, draft, part, edits, error, contested=contested)


async def _page(
    context: RequestContext,
    draft: Draft,
    part: Part | None,
    typed: Mapping[str, list[str]] = {},
    error: errors.RepasseError | None = None,
    **values: object,
) -> Response:
    (_summary, findings), offer, current = await asyncio.gather(
        review(context, draft.file), _offer(context), context.version()
    )
    findings_by_path: dict[str, list[Placed]] = {}
    for finding in findings:
        findings_by_path.setdefault(finding.part.path, []).append(finding)
    own = findings_by_path.get(part.path, []) if part else []
    # A finding inside a row keeps its whole list in sight.
    noted = {finding.slot.name.partition("[")[0] for finding in own if finding.slot}
    every = forms.slots_of(part, offer) if part else []
    visible = [slot for slot in every if slot.field.applies(slot.part) or slot.is_stranded or slot.name in noted]
    tabs = list(dict.fromkeys(slot.tab for slot in visible))
    tab = context.text("tab") if context.text("tab") in tabs else next(iter(tabs), "")
    slots = [slot for slot in visible if slot.tab == tab]
    drawn = {slot.name for slot in forms.with_rows(slots)}
    part = part or parts_of(draft.file)[0]
    page = {
        "draft": draft,
        "current": current,
        "sections": {kind: section_of(draft.file, kind) for kind in SECTIONS},
        "findings": findings,
        "findings_by_path": findings_by_path,
        "own": own,
        "faulty": {finding.slot.name for finding in own if finding.slot and finding.level == "fault"},
        "part": part,
        "tabs": tabs,
        "tab": tab,
        "slots": slots,
        "stranded": [slot for slot in every if slot.is_stranded],
        "seen": forms.fingerprints(slots),
        "typed": typed,
        "leftovers": [text for name, texts in typed.items() if name not in drawn for text in texts if text],
        "most_upload_bytes": _MOST_UPLOAD_BYTES,
        "file_endings": ",".join(TYPES),
        "lines_of": lines_of,
        "can_route": can_route,
        "inherited_model": inherited_model,
        "unreadable": {},
        "contested": (),
        "proposed": False,
    }
    return context.page("editor/editor.html", error, **page | values)


async def _offer(context: RequestContext) -> ListProvidersResponse:
    return await context.api.config.ListProviders(ListProvidersRequest(workspace=context.workspace))


def _part_in(context: RequestContext, draft: Draft) -> Part:
    for part in parts_of(draft.file):
        if part.slug == context.text("slug"):
            return part
    raise HTTPException(HTTPStatus.NOT_FOUND)


ROUTES = [get("/", start), get("/team", start), get("/team/{slug}", show), post("/team/{slug}", save)]
