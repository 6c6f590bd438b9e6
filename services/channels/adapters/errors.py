"""Why something was not sent or fetched."""


class CallError(Exception):
    """Staff may read its text. Unless a subclass says otherwise, nothing happened and a retry would not help."""


class OptedOut(CallError):
    """The contact has told the service that they want nothing more."""


class OutcomeUnknown(CallError):
    """The request left and no answer came, so it may have taken effect."""


class Retryable(CallError):
    """It did not happen, for a cause that may pass or be mended."""
