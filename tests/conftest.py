"""Options and isolation shared by every test."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

# Set before DataHub, boto or matplotlib is imported, and inherited by every child process.
# Only `pytest --datahub URL` may use the token, through the `real_datahub` fixture.
REAL_TOKEN = os.environ.get("TOOLKIT_DATAHUB_TOKEN")
for name in [name for name in os.environ if name.startswith(("TOOLKIT_DATAHUB_", "DATAHUB_"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    DATAHUB_SKIP_CONFIG="true",
    DATAHUB_TELEMETRY_ENABLED="false",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    DO_NOT_TRACK="1",
    MPLBACKEND="agg",
    SODA_CORE_TELEMETRY_ENABLED="false",
    TQDM_DISABLE="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", f"{tempfile.gettempdir()}/toolkit-hypothesis")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked 'full'")
    parser.addoption("--corpus", metavar="DIR", help="a folder with dbt/ and tables/ to test on")
    parser.addoption("--datahub", metavar="URL", help="run the contract suite on this server too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_generate_tests(metafunc):
    """A test that takes `corpus_project` runs once for each dbt project's folder."""
    if "corpus_project" in metafunc.fixturenames:
        corpus = metafunc.config.getoption("--corpus")
        manifests = sorted(_given(metafunc.config, corpus).glob("dbt/*/manifest.json"))
        folders = [manifest.parent for manifest in manifests] if corpus else []
        metafunc.parametrize("corpus_project", folders, ids=[folder.name for folder in folders])


def _given(config, path):
    return (config.invocation_params.dir / (path or "")).resolve()


@pytest.fixture(scope="session")
def corpus(pytestconfig):
    if not (folder := pytestconfig.getoption("--corpus")):
        pytest.skip("needs --corpus DIR")
    return _given(pytestconfig, folder)


@pytest.fixture(scope="session")
def real_datahub(pytestconfig):
    """The URL and the token of the server named by --datahub."""
    if not (url := pytestconfig.getoption("--datahub")):
        pytest.skip("needs --datahub URL")
    return url, REAL_TOKEN


@pytest.fixture(scope="session")
def samples():
    return ROOT / "data" / "samples"


@pytest.fixture(scope="session")
def tools():
    """The folder of virtual environments for dbt and Soda, which `make test-all` sets up."""
    return ROOT / ".tools"


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in a folder of its own and leaves no figure open."""
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")
