import pytest

from repasse.crm.storage.tables import metadata
from tests.support.storage import schema_differences


# SQLite cannot say what an index on an expression holds. PostgreSQL can.
@pytest.mark.filterwarnings("ignore:.*expression-based index")
async def test_the_migrations_make_the_tables_that_the_queries_expect(stack):
    assert await schema_differences(stack, "crm", metadata) == []
