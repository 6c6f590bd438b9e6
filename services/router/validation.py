"""What a request must satisfy before anything is stored."""

from collections.abc import Sequence

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.router_pb2 import (
    Attachment,
    Message,
    RecordMessageRequest,
    ScheduleFollowUpRequest,
    Sender,
    SendMessageRequest,
)
from repasse.v1.workspace_pb2 import Agent

from ..runtime.errors import InvalidArgument
from ..runtime.fields import check_text
from ..runtime.workspaces import is_sandbox
from ..team import limits
from ..team.names import BY_ID
from ..team.reminders import KEY_CHARS
from ..team.schemas import text_mismatch_of

ALIASES = 10
ATTACHMENTS = 20
ATTACHMENT_REF = 2_000
INSTRUCTION_CHARS = 2_000
_SOURCE_CHARS = {"kind": limits.NAME, "id": limits.NAME, "title": 2_000, "url": 2_000, "click_id": 2_000}
_YEAR_9999 = 253_402_300_799


def check_message(request: SendMessageRequest) -> None:
    _check_envelope(request)
    check_content("", request.text, request.attachments)
    check_quote_and_source("", request)
    for name, value in request.variables.items():
        check_text(f"variables[{name[: limits.NAME]!r}]", value, limits.TEXT)
    check_time("sent_at", request.sent_at)
    if request.HasField("call_writing_tools") and not is_sandbox(request.workspace):
        raise InvalidArgument.at("call_writing_tools", "is only for a sandbox; any other workspace calls them all")


def check_time(field: str, moment: Timestamp) -> None:
    if not (0 <= moment.seconds <= _YEAR_9999 and 0 <= moment.nanos < 1_000_000_000):
        raise InvalidArgument.at(field, "is not a time between 1970 and 9999; is it in milliseconds?")


async def check_message_for(root: Agent, request: SendMessageRequest) -> None:
    for name in request.variables:
        if name not in root.variables:
            declared = ", ".join(sorted(root.variables)) or "none"
            raise InvalidArgument.at("variables", f"the agent declares no {name[:100]!r}; it declares: {declared}")
    # A connection has nobody to refuse a message to. Its turn fails instead, in sight of staff.
    if (
        root.input_schema
        and not request.connection.startswith(BY_ID)
        and (fault := await text_mismatch_of(request.workspace, root.input_schema, request.text))
    ):
        raise InvalidArgument.at("text", f"does not match the agent's input_schema: {fault}")


def check_target(request: RecordMessageRequest | ScheduleFollowUpRequest) -> None:
    if request.WhichOneof("conversation") is None:
        raise InvalidArgument.at("conversation_id", "is required, unless `contact` is set")
    if request.conversation_id and (request.agent_id or request.channel):
        raise InvalidArgument.at("conversation_id", "already names the agent and the channel; leave those out")
    if request.own_backend and request.connection:
        raise InvalidArgument.at("own_backend", "cannot go with `connection`")
    _check_envelope(request)


def check_follow_up(request: ScheduleFollowUpRequest) -> None:
    check_target(request)
    check_text("instruction", request.instruction, INSTRUCTION_CHARS, required=not request.template)
    check_text("key", request.key, KEY_CHARS, required=bool(request.key))


def check_due_time(request: ScheduleFollowUpRequest, now: float) -> None:
    ahead = request.due_time.seconds - now
    if not (-5 * 60 <= ahead <= 2 * 366 * 86_400 and 0 <= request.due_time.nanos < 1_000_000_000):
        raise InvalidArgument.at("due_time", "is required, and must be from five minutes ago to two years ahead")


def check_record(request: RecordMessageRequest) -> None:
    check_target(request)
    if not request.template:
        check_content("", request.text, request.attachments)
    elif request.text or request.attachments:
        raise InvalidArgument.at("template", "cannot go with `text` or `attachments`")
    for index, attachment in enumerate(request.attachments):
        if request.deliver and not attachment.media_id:
            raise InvalidArgument.at(f"attachments[{index}].media_id", "is required with `deliver`; call UploadMedia")
    check_text("author", request.author, limits.NAME)
    if request.automatic and request.pause:
        raise InvalidArgument.at("automatic", "cannot go with `pause`")


def check_content(at: str, text: str, attachments: Sequence[Attachment]) -> None:
    if not text.strip() and not attachments:
        raise InvalidArgument.at(f"{at}text", "is required, unless the message has an attachment")
    check_count(f"{at}attachments", attachments, ATTACHMENTS)
    for index, attachment in enumerate(attachments):
        check_text(f"{at}attachments[{index}].kind", attachment.kind, limits.NAME, required=True)
        check_text(f"{at}attachments[{index}].mime_type", attachment.mime_type, limits.NAME)
        check_text(f"{at}attachments[{index}].ref", attachment.ref, ATTACHMENT_REF)
    check_text(f"{at}text", "".join([text, *(attachment.text for attachment in attachments)]), limits.TEXT)


def check_quote_and_source(at: str, message: SendMessageRequest | Message) -> None:
    said = message.text, message.quoted_text, *(attachment.text for attachment in message.attachments)
    check_text(f"{at}quoted_text", "".join(said) if message.quoted_text else "", limits.TEXT)
    for name, limit in _SOURCE_CHARS.items():
        check_text(f"{at}source.{name}", getattr(message.source, name), limit)


def _check_envelope(request: SendMessageRequest | RecordMessageRequest | ScheduleFollowUpRequest) -> None:
    check_text("request_id", request.request_id, limits.REQUEST_ID)
    check_text("channel", request.channel, limits.NAME)
    if request.HasField("contact"):
        _check_sender(request.contact)
    elif request.connection:
        raise InvalidArgument.at("connection", "only goes with `contact`")


def _check_sender(sender: Sender) -> None:
    check_text("contact.address", sender.address, limits.ADDRESS, required=True)
    check_text("contact.name", sender.name, limits.NAME)
    check_text("contact.thread", sender.thread, limits.ADDRESS)
    check_count("contact.aliases", sender.aliases, ALIASES)
    for index, alias in enumerate(sender.aliases):
        check_text(f"contact.aliases[{index}]", alias, limits.ADDRESS, required=True)


def check_count(field: str, items: Sequence[object], limit: int) -> None:
    if len(items) > limit:
        raise InvalidArgument.at(field, f"has {len(items):,} items; the limit is {limit}")
