from repasse.router.tables import metadata
from tests.support.storage import schema_differences


async def test_the_migrations_make_the_tables_that_the_queries_expect(stack):
    assert await schema_differences(stack, "router", metadata) == []
