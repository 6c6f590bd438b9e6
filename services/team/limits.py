"""The limits that more than one service enforces. Lengths are in characters."""

TEXT = 500_000
NAME = 200
DRAFT_NAME = 4_000
"""A draft may hold a name that is too long to publish. Nothing holds a longer one, and folding reads no further."""
ADDRESS = 256
REQUEST_ID = 256
EMAIL = 320
NOTE = 10_000
CONTACT_FIELDS = 100
CONTACT_FIELD_VALUE = 2_000
CONTACT_TAGS = 200
TRAIL_TEXT = 2_000
LEVELS = 8
DOCUMENTS_BYTES = 48_000_000
"""What one request can carry beside the rest of a workspace file."""
