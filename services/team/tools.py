"""The built-in tools: which agent gets each, and how the engine treats its calls. `executor/tools/` runs them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from repasse.v1.workspace_pb2 import CRM_TOOL_NONE, HTTP_METHOD_GET, HTTP_METHOD_UNSPECIFIED, Agent, CrmTool, HttpTool

from ..translation import N_
from .folding import fold_text

NAME_CHARS = 64
NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
"""Models' APIs refuse these in a tool's name."""
AWAITS_APPROVAL = (
    "Not done yet: a person must approve this call, and has been asked. Tell the contact that you have asked, without "
    "its figures, and promise nothing. You will be told the outcome later, so do not call it again."
)


class BuiltIn(NamedTuple):
    name: str
    kind: str
    """The label in metrics."""
    arguments: tuple[str, ...]
    granted: Callable[[Agent], object]
    """Whether an agent that speaks has it. A turn may still withhold it: see `router/prompts/run_request.py`."""
    ability: str = ""
    """What the review says of an agent that has it."""
    needs_contact: bool = True
    """A one-off job does without it."""
    reserved: bool = False
    """No tool of a workspace's may have its name. Otherwise that one wins, so that a new tool breaks no file."""
    ends_run: bool = False
    only_records: bool = False
    """Its result tells the model nothing new, so an answer written beside the call can stand."""
    hides_arguments: bool = False
    """The trail leaves them out: they hold words for the contact, and steps are streamed before the commit."""
    shown_elsewhere: bool = False
    """Another step of the trail, or the reply, shows what it did."""
    presumes_success: bool = False
    """It is dropped if an outside tool fails in the same response."""
    gives_facts: bool = False
    """A reply may state what it answers."""


def _crm(name: str, *arguments: str) -> BuiltIn:
    def granted(agent: Agent) -> bool:
        return not agent.crm.tools or CrmTool.Value(f"CRM_TOOL_{name.upper()}") in agent.crm.tools

    return BuiltIn(name, "crm", arguments, granted, reserved=True, only_records=True)


# fmt: off
_TABLE = (
    # These two come of an agent's place in the tree.
    TRANSFER := BuiltIn("transfer_to_agent", "transfer", ("agent_name", "brief"), lambda agent: False,
        needs_contact=False, reserved=True, ends_run=True),
    EXIT_LOOP := BuiltIn("exit_loop", "exit_loop", ("result",), lambda agent: False,
        needs_contact=False, reserved=True, ends_run=True, hides_arguments=True, shown_elsewhere=True),
    HAND_TO_HUMAN := BuiltIn("hand_to_human", "hand_to_human", ("reason", "farewell"),
        lambda agent: agent.hand_to_human, N_("Can call in a person."),
        reserved=True, ends_run=True, only_records=True, hides_arguments=True),
    MOVE_DEAL := _crm("move_deal", "stage", "value", "new_deal", "reminders")._replace(presumes_success=True),
    ADD_TAG := _crm("add_tag", "tag"),
    REMOVE_TAG := _crm("remove_tag", "tag"),
    UPDATE_CONTACT := _crm("update_contact", "name", "email", "fields"),
    ADD_NOTE := _crm("add_note", "text"),
    LOAD_SKILL := BuiltIn("load_skill", "skill", ("name",), lambda agent: agent.skills,
        needs_contact=False, reserved=True, gives_facts=True),
    SEARCH_KNOWLEDGE := BuiltIn("search_knowledge", "knowledge", ("query",), lambda agent: agent.knowledge,
        needs_contact=False, reserved=True, shown_elsewhere=True, gives_facts=True),
    NOTE_UNANSWERED := BuiltIn("note_unanswered", "knowledge", ("question",), lambda agent: agent.knowledge,
        only_records=True, shown_elsewhere=True),
    # A model that is given no tool at all may be one that takes none.
    OPT_OUT := BuiltIn("opt_out", "crm", (), lambda agent: CRM_TOOL_NONE not in agent.crm.tools, only_records=True),
    SCHEDULE := BuiltIn("schedule_follow_up", "schedule", ("at", "instruction", "key", "template"),
        lambda agent: agent.may_schedule, N_("Can schedule a message for a later date."),
        only_records=True, presumes_success=True),
    CANCEL_FOLLOW_UP := BuiltIn("cancel_follow_up", "schedule", ("key",), lambda agent: agent.may_schedule,
        only_records=True, presumes_success=True),
    STAY_SILENT := BuiltIn("stay_silent", "stay_silent", (),
        lambda agent: agent.may_stay_silent, N_("Can leave a message unanswered."), ends_run=True),
    CHOICES := BuiltIn("offer_choices", "offer_choices", ("text", "choices"),
        lambda agent: agent.may_offer_choices, N_("Can offer options to tap."),
        ends_run=True, hides_arguments=True, shown_elsewhere=True),
    SEND_FILE := BuiltIn("send_file", "file", ("name",), lambda agent: agent.files, only_records=True),
)
# fmt: on

BUILT_IN = {tool.name: tool for tool in _TABLE}
"""In the order in which a model is told of them."""


def granted_to(agent: Agent) -> list[BuiltIn]:
    return [tool for tool in _TABLE if tool.granted(agent)]


def writes(tool: HttpTool) -> bool:
    return tool.writes if tool.HasField("writes") else tool.method not in (HTTP_METHOD_UNSPECIFIED, HTTP_METHOD_GET)


def legal_name(name: str) -> str:
    """Of an MCP server's tool. A letter loses its accent, and any other character that is refused becomes `_`."""
    return NOT_IN_A_NAME.sub(lambda illegal: NOT_IN_A_NAME.sub("_", fold_text(illegal[0])) or "_", name)
