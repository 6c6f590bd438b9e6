"""Says in the reader's language what part of a document gave no text.

Those parts are stored with the document, in English, so each is known again by its wording.
"""

import re

from ..translation import N_, _

_SENTENCES = {
    r"pages? (?P<places>.+), where there is no text;": N_(
        "There is no text on these pages: %(places)s. If it is a scan, run it through OCR first."
    ),
    r"the images on pages? (?P<places>.+);": N_("Agents do not see the images on these pages: %(places)s."),
    r"the images on lines? (?P<places>.+);": N_("Agents do not see the images on these lines: %(places)s."),
    r"the images in section": N_("Agents do not see its images. Write out what they should know from them."),
    r"the hidden sheet (?P<sheet>.+);": N_("The sheet %(sheet)s is hidden, so it is not read."),
    r"the hidden columns? (?P<places>.+?) of the sheet (?P<sheet>.+);": N_(
        "These hidden columns of %(sheet)s are not read: %(places)s."
    ),
    r"cells? (?P<places>.+?) of the sheet (?P<sheet>.+), where a formula": N_(
        "These formulas of %(sheet)s have no saved value: %(places)s. Open the file and save it again."
    ),
    r"cells? (?P<places>.+?) of the sheet (?P<sheet>.+), where there is an error": N_(
        "These cells of %(sheet)s hold an error: %(places)s."
    ),
    r"the (images, charts and text boxes of the sheet|chart) (?P<sheet>.+);": N_(
        "Agents do not see the images, charts and text boxes of %(sheet)s."
    ),
    r"the hidden (rows?|cells?) (?P<places>.+?) of the sheet (?P<sheet>.+);": N_(
        "These rows or cells of %(sheet)s are hidden or filtered out, so they are not read: %(places)s."
    ),
    r"the links in cells? (?P<places>.+?) of the sheet (?P<sheet>.+), which": N_(
        "Agents do not see the links that a formula puts together in these cells of %(sheet)s: %(places)s."
    ),
    r"the comments on |its comments": N_("Agents do not see its comments."),
    r"its hidden text": N_("Agents do not see its hidden text."),
    r"the text that its tracked": N_("It has tracked changes, and is read as if they were accepted."),
    r"the format of some automatic": N_("Some of its automatic numbers are read as 1, 2, 3. Type those out."),
    r"its |the documents that": N_("Agents do not see its charts, diagrams, equations or embedded files."),
}


def unread_sentence(part: str) -> str:
    for pattern, sentence in _SENTENCES.items():
        if found := re.match(pattern, re.sub(r" and [\d,]+ more", "…", part)):
            return _(sentence, **found.groupdict())
    return _("Further parts of it are not read.")
