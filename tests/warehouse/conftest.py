import os

import pytest

from tests import servers

pytest.register_assert_rewrite("tests.warehouse.same_answers")
os.environ.update(servers.OFFLINE)


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as url:
        yield url
