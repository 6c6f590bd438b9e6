"""The config service's tables."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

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
)

drafts = Table(
    "config_drafts",
    metadata,
    _workspace(),
    Column("etag", Text, nullable=False),
    Column("update_time", BigInteger, nullable=False),
    Column("file", LargeBinary, nullable=False),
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
