"""Takes the mark off the hashes of keys with a lesser role, and notes the unread pages of the oldest documents."""

import json

import sqlalchemy as sa
from alembic import op

from repasse.extraction.reading import pages_without_text
from repasse.internal.v1.config_pb2 import ReadDocumentResponse

revision = "0006"
down_revision = "0005"

_UNNOTED = sa.text(
    "SELECT workspace, sha256 FROM config_documents LEFT JOIN config_document_states USING (workspace, sha256) "
    "WHERE unread IS NULL"
)
_PAGES = sa.text("SELECT pages FROM config_documents WHERE workspace = :workspace AND sha256 = :sha256")
_NOTE = sa.text(
    "INSERT INTO config_document_states (workspace, sha256, unread) VALUES (:workspace, :sha256, :unread) "
    "ON CONFLICT (workspace, sha256) DO UPDATE SET unread = excluded.unread"
)


def upgrade() -> None:
    op.execute("UPDATE config_api_keys SET hash = substr(hash, 8) WHERE substr(hash, 1, 6) = 'lesser'")
    database = op.get_bind()
    for document in database.execute(_UNNOTED).mappings().all():
        pages = ReadDocumentResponse.FromString(database.execute(_PAGES, dict(document)).scalar_one()).pages
        database.execute(_NOTE, {**document, "unread": json.dumps(pages_without_text(pages))})
