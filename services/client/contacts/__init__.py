"""Contact lists as people keep them in spreadsheets: reading one, importing it, and writing one."""

from ...extraction import Unreadable
from .exporting import contacts_csv
from .importing import import_lines
from .reading import ContactList, Line, NoPhoneColumn, Options, read_contacts

__all__ = [
    "ContactList",
    "Line",
    "NoPhoneColumn",
    "Options",
    "Unreadable",
    "contacts_csv",
    "import_lines",
    "read_contacts",
]
