"""Why something was not sent or fetched."""


class Refused(Exception):
    """It did not happen, and trying again would not help. Its text is fit for staff to read."""


class OptedOut(Refused):
    """The contact has told the service that they want nothing more."""


class Unanswered(Refused):
    """The request left and no answer came, so it may have taken effect."""


class NotNow(Refused):
    """It did not happen, for a cause that may pass or be mended."""
