"""The config service's tables."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

from repasse.v1.roles_pb2 import ROLE_OWNER

from ...runtime.database.columns import flag_column
from ...runtime.jobs import Jobs

metadata = MetaData()

# Lists sort by these, and must come out in the same order on both databases.
_SortedText = Text().with_variant(Text(collation="C"), "postgresql")


def _workspace(*, primary_key: bool = True) -> Column[str]:
    return Column(
        "workspace", _SortedText, ForeignKey("config_workspaces.name"), primary_key=primary_key, nullable=False
    )


workspaces = Table(
    "config_workspaces",
    metadata,
    Column("name", _SortedText, primary_key=True),
    Column("is_sandbox", Boolean, nullable=False),
    Column("current_version", BigInteger, nullable=False, server_default="0"),
    Column("create_time", BigInteger, nullable=False),
    Column("limits", LargeBinary),
    # It is being deleted. Nothing finds it, and its name is still taken.
    flag_column("is_deleted"),
)

# Services cache versions by name and number. So after a deletion or a restore, numbers go on from the last one.
last_versions = Table(
    "config_last_versions",
    metadata,
    Column("name_hash", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("create_time", BigInteger, nullable=False),
)

drafts = Table(
    "config_drafts",
    metadata,
    _workspace(),
    Column("etag", Text, nullable=False),
    Column("update_time", BigInteger, nullable=False),
    Column("file", LargeBinary, nullable=False),
    Column("row_ids", Text),
)

versions = Table(
    "config_versions",
    metadata,
    _workspace(),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("source", Integer, nullable=False),
    Column("comment", Text, nullable=False),
    Column("create_time", BigInteger, nullable=False),
    Column("file", LargeBinary, nullable=False),
    Column("author", Text, nullable=False, server_default=text("''")),
    Column("key_id", Text, nullable=False, server_default=text("''")),
    flag_column("call_writing_tools"),
    Column("names", LargeBinary),
    Column("replace_time", BigInteger),
    Column("row_ids", Text),
)

api_keys = Table(
    "config_api_keys",
    metadata,
    Column("id", _SortedText, primary_key=True),
    _workspace(primary_key=False),
    Column("name", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("hint", Text, nullable=False),
    Column("create_time", BigInteger, nullable=False),
    Column("revoke_time", BigInteger),
    Column("role", Integer, nullable=False, server_default=str(ROLE_OWNER)),
    Index("config_api_keys_by_hash", "hash", unique=True),
    Index("config_api_keys_by_workspace", "workspace", "id"),
)

secrets = Table(
    "config_secrets",
    metadata,
    _workspace(),
    Column("name", _SortedText, primary_key=True),
    Column("update_time", BigInteger, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

documents = Table(
    "config_documents",
    metadata,
    _workspace(),
    Column("sha256", Text, primary_key=True),
    Column("pages", LargeBinary, nullable=False),
    Column("content", LargeBinary, nullable=False),
)


def _of_document() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["workspace", "sha256"], [documents.c.workspace, documents.c.sha256])


# Apart from the documents, since SQLite reads through a row's long values to reach the columns after them.
document_states = Table(
    "config_document_states",
    metadata,
    Column("workspace", _SortedText, primary_key=True),
    Column("sha256", Text, primary_key=True),
    Column("unread", Text),
    Column("is_published", Boolean, nullable=False, server_default=false()),
    Column("unused_since", BigInteger),
    flag_column("was_shared"),
    _of_document(),
)

embeddings = Table(
    "config_embeddings",
    metadata,
    Column("workspace", _SortedText, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("sha256", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("is_done", Boolean, nullable=False, server_default=false()),
    Column("error", Text),
    _of_document(),
)
JOBS = Jobs(metadata, "config")

vectors = Table(
    "config_vectors",
    metadata,
    _workspace(),
    Column("model", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

# Those of the current versions, so that routers find them without reading any file.
webhooks = Table(
    "config_webhooks",
    metadata,
    _workspace(),
    Column("name", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("edited_at", BigInteger, nullable=False),
)
