import pytest

from tests.chaos.trial import Trial
from tests.support.postgres import find_postgres


@pytest.fixture
def run(need, tmp_path):
    need(find_postgres(), "PostgreSQL")
    return lambda plan, without=None: Trial(plan, tmp_path, without).run()
