"""The languages in which reviews are written."""

from typing import Literal

from ..runtime.errors import InvalidArgument

Language = Literal["en", "pt"]


def language_of(code: str) -> Language:
    """Takes a BCP 47 tag, whose region makes no difference."""
    match code.lower().replace("_", "-").partition("-")[0]:
        case "" | "en":
            return "en"
        case "pt":
            return "pt"
    raise InvalidArgument.at("language_code", "use en or pt-BR")
