import pytest

import toolkit as tk
from tests import servers
from tests.freshness.tables import NOW


@pytest.fixture(scope="session")
def survey(samples):
    project = tk.load_dbt(samples / "target")
    return tk.survey_freshness(samples / "warehouse.duckdb", now=NOW, project=project)


@pytest.fixture(scope="package")
def postgres():
    with servers.postgres() as url:
        yield url
