import os
import sys

import pytest

from tests import servers


@pytest.fixture(scope="package")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="module")
def mariadb():
    with servers.mariadb() as url:
        yield url


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        # A fused join never looks whether it was cancelled, and would hold the only core.
        "spark.sql.codegen.wholeStage": "false",
        # Not UTC, to show that the answer does not depend on it.
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()
