"""A call to a tool, in words."""

import json

from ..team import tools
from ..translation import N_, _

_DOES = {
    tools.TRANSFER.name: N_("Transfers the conversation"),
    tools.EXIT_LOOP.name: N_("Ends the loop"),
    tools.HAND_TO_HUMAN.name: N_("Calls in a person"),
    tools.MOVE_DEAL.name: N_("Moves the deal"),
    tools.ADD_TAG.name: N_("Adds a tag"),
    tools.REMOVE_TAG.name: N_("Removes a tag"),
    tools.UPDATE_CONTACT.name: N_("Updates the contact"),
    tools.ADD_NOTE.name: N_("Writes a note"),
    tools.LOAD_SKILL.name: N_("Loads a skill"),
    tools.SEARCH_KNOWLEDGE.name: N_("Searches the documents"),
    tools.NOTE_UNANSWERED.name: N_("Notes a question that it could not answer"),
    tools.OPT_OUT.name: N_("Stops the follow-ups"),
    tools.SCHEDULE.name: N_("Schedules a message"),
    tools.CANCEL_FOLLOW_UP.name: N_("Cancels a scheduled message"),
    tools.STAY_SILENT.name: N_("Stays silent"),
    tools.CHOICES.name: N_("Offers options"),
    tools.SEND_FILE.name: N_("Sends a file"),
}


def call_in_words(tool: str, arguments: str) -> str:
    """Such as `Moves the deal: Closer`, or `book (day: Monday, hour: 9)`. What is not JSON stays as it is."""
    name = _(_DOES[tool]) if tool in _DOES else tool
    try:
        given = json.loads(arguments or "{}")
        if tool in _DOES and isinstance(given, dict) and len(given) == 1:
            return f"{name}: {_plain(*given.values())}"
        arguments = _plain(given)
    except (ValueError, RecursionError):
        pass
    return f"{name} ({arguments})" if arguments else name


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{_plain(key)}: {_plain(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    # JSON can spell half of a surrogate pair, which no page can hold.
    return value.encode(errors="ignore").decode() if isinstance(value, str) else json.dumps(value)
