"""The form that takes Meta's values for a WhatsApp number, and makes a connection of them.

Its steps cannot share a transaction, so each leaves things sound and is safe to repeat: the secrets, under names that
only this form has; the connection, in the draft; and its publishing.
"""

import hashlib
import re
import secrets
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Connection, WorkspaceFile

from ...runtime import errors
from ...team import phones
from ...translation import _, language
from ..endpoints import RequestContext, get, post
from .number_setup import PASTED, fault_of_pasted, publish_alone, showing_token
from .secrets import secrets_of

_PATH = "/settings/connections/new"
_MAX_PHONE_DIGITS = 13


async def show(context: RequestContext, faults: dict[str, str] | None = None) -> Response:
    refusal = errors.InvalidArgument(_("Nothing was saved. Check the marked fields."), reason="FIELDS_REFUSED")
    file = (await context.draft()).file
    return context.page(
        "settings/new_number.html",
        refusal if faults else None,
        roots=file.agents,
        name="" if any(one.name == "whatsapp" for one in file.connections) else "whatsapp",
        faults=faults or {},
        seed=context.form.get("seed") or secrets.token_hex(),
    )


async def add(context: RequestContext) -> Response:
    connection, values = _read(context)
    draft = await context.draft()
    if is_new := connection not in draft.file.connections:
        draft.file.connections.append(connection)
    if faults := await _faults(context, draft.file, connection):
        return await show(context, faults)

    for name, value in values.items():
        request = pb.SetSecretRequest(workspace=context.workspace, name=name, value=value)
        last = (await context.api.config.SetSecret(request)).secret
    if is_new:
        update = pb.UpdateDraftRequest(workspace=context.workspace, file=draft.file, etag=draft.etag)
        try:
            draft = (await context.api.config.UpdateDraft(update)).draft
        except errors.Aborted:
            why = _("Someone saved the draft just now. Press the button again.")
            raise errors.Aborted(why, reason="DRAFT_CHANGED") from None
    # The next page says that it is not live, and what to do.
    with suppress(errors.Aborted, errors.InvalidArgument, errors.FailedPrecondition):
        await publish_alone(context, draft, connection.name)
    return showing_token(context, connection.name, last, values[last.name])


def _read(context: RequestContext) -> tuple[Connection, dict[str, str]]:
    """The connection, and its secrets by name, with the verify token last. One form always gives the same."""
    if not context.text("seed"):
        raise HTTPException(400)
    connection = Connection(name=context.text("name").strip(), agent=context.text("agent"))
    number = connection.whatsapp
    number.phone_number_id, number.api_url = context.text("phone_number_id").strip(), context.text("api_url").strip()
    digest = hashlib.sha256(repr((context.text("seed"), connection.name, number.phone_number_id)).encode()).hexdigest()
    stem, values = re.sub("[^A-Z0-9]", "_", connection.name.upper())[:40], {}
    for field, value in (*((field, context.text(field).strip()) for field in PASTED), ("verify_token", digest[-32:])):
        values[name := f"{stem}_{field}_{digest[:8]}".upper()] = value
        setattr(number, field, "{{secret." + name + "}}")
    return connection, values


async def _faults(context: RequestContext, file: WorkspaceFile, connection: Connection) -> dict[str, str]:
    """By the form's field. The rest of the draft may have faults of its own."""
    request = pb.ValidateFileRequest(workspace=context.workspace, file=file, language_code=language())
    own = f"connections[{list(file.connections).index(connection)}]."
    faults = {
        fault.field.rpartition(".")[2]: (
            _("Another connection already has this.") if fault.reason == pb.FINDING_REASON_DUPLICATE else fault.sentence
        )
        for fault in (await context.api.config.ValidateFile(request)).faults
        if fault.field.startswith(own)
    }
    digits, stored = connection.whatsapp.phone_number_id, await secrets_of(context)
    if "phone_number_id" not in faults and len(digits) <= _MAX_PHONE_DIGITS and phones.is_valid(digits):
        faults["phone_number_id"] = _("This is a phone number. Copy the ID that Meta shows under it.")
    for field in PASTED:
        if fault := fault_of_pasted(context.text(field).strip(), stored):
            faults[field] = fault
    return faults


ROUTES = [get(_PATH, show), post(_PATH, add)]
