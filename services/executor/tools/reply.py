"""The tools that make a reply more than words: options to tap, and files."""

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.v1.turn_pb2 import ReplyAttachment

from ...team import tools
from ...team.files import attachment_of
from ...team.folding import canonical
from ..models.dialogue import Json
from .final import REPLY_CHARS
from .output_filter import OutputFilter
from .tool import Tool, ToolError, spec, text, text_argument

# What WhatsApp shows: up to three choices as buttons, and more as a list.
_MAX_BUTTONS, _BUTTON_CHARS = 3, 20
_MAX_CHOICES, _ROW_CHARS = 10, 24
_MAX_NAME_CHARS = 200

_CHOICES = spec(
    tools.CHOICES,
    "Replies to the contact with options that they can tap, and ends your turn. Call it when your question has a few "
    "short answers. The contact may still answer in their own words.",
    {
        "text": text("Your whole reply, ending in the question. Do not list the options in it."),
        "choices": {
            "type": "array",
            "items": {"type": "string"},
            "description": f"2 to {_MAX_CHOICES} different options, in plain text, up to {_BUTTON_CHARS} characters.",
        },
    },
)


def choices_tool(output_filter: OutputFilter) -> Tool:
    async def offer(arguments: Json) -> Outcome:
        if not (words := output_filter.apply(text_argument(arguments, "text", REPLY_CHARS))):
            raise ToolError("`text` must hold your reply, and no reasoning.")
        return Outcome(text=words, choices=_choices(arguments.get("choices"), output_filter))

    return Tool(_CHOICES, offer)


def _choices(given: object, output_filter: OutputFilter) -> list[str]:
    if not isinstance(given, list) or not all(type(choice) in (str, int) for choice in given):
        raise ToolError("`choices` must be a list of strings.")
    if not 2 <= len(given) <= _MAX_CHOICES:
        raise ToolError(f"`choices` must have 2 to {_MAX_CHOICES} options. Otherwise answer in plain words.")
    most = _BUTTON_CHARS if len(given) <= _MAX_BUTTONS else _ROW_CHARS
    choices = [" ".join(str(choice).split()) for choice in given]
    if long := [choice[: 2 * most] for choice in choices if len(choice) > most]:
        raise ToolError(f"Each option must have at most {most} characters.", f"Shorten: {'; '.join(long)}")
    if not all(choice and output_filter.apply(choice) == choice for choice in choices):
        raise ToolError("Each option must hold words for the contact, and nothing else.")
    if len({choice.casefold() for choice in choices}) < len(choices):
        raise ToolError("The options must all differ.")
    return choices


def file_tool(request: RunRequest, sent: list[ReplyAttachment]) -> Tool:
    files = {file.name: file for file in request.files}

    async def send(arguments: Json) -> str:
        name = text_argument(arguments, "name", _MAX_NAME_CHARS)
        if (file := files.get(name) or files.get(canonical(name, files) or "")) is None:
            raise ToolError(f"`name` must be one of: {', '.join(files)}.")
        attachment = attachment_of(file)
        if all(earlier.media_id != attachment.media_id for earlier in sent):
            sent.append(attachment)
        return f"{attachment.file_name} will go to the contact with your reply, once. Write no link to it."

    listing = [f"- {file.name}: {file.description.strip()}" for file in request.files]
    about = "Sends a file to the contact, with your reply. Send none that they already have, unless they ask again."
    return Tool(spec(tools.SEND_FILE, "\n".join([about, *listing]), {"name": text(enum=list(files))}), send)
