"""Planning, applying and undoing, against a sandbox in another process with 5 ms added."""

import multiprocessing
import shutil
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from io import BytesIO

import polars as pl

import toolkit as tk
from benchmarks.harness import case
from benchmarks.inputs import dbt_project
from toolkit.datahub.client import READ_BATCH, Write, batches

DELAY = 0.005
SMALL = (100, 1_000, 10_000)
LARGE = (1_000, 10_000, 100_000)
COLUMNS = 20


def _serve(pipe):
    from toolkit.datahub.sandbox import server

    answer = server._Handler._answer
    server._Handler._answer = lambda *request: time.sleep(DELAY) or answer(*request)
    with tk.sandbox() as hub:
        pipe.send((hub.url, hub.token))
        pipe.recv()


@contextmanager
def catalogue(aspect, value, urns):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=[theirs])
    process.start()
    try:
        with tk.connect(*ours.recv()) as hub:
            for batch in batches([Write(urn, aspect, value, "seed", "-1") for urn in urns], 1000):
                hub.client.write(batch)
            # Loads the planners, whose import is not what is measured.
            hub.plan(tk.detect_freshness(pl.DataFrame({"id": [1]})))
            yield hub
    finally:
        ours.send("stop")
        process.join()


@contextmanager
def domains(size):
    from tests.dbt.manifests import node, write_project

    models = [node(f"t{n}", meta={"domain": f"team{n % 20}"}) for n in range(size)]
    choice = tk.compare_domains(tk.load_dbt(write_project("target", *models))).choose("meta")
    with catalogue("status", {}, choice.scope) as hub:
        yield hub, choice


def table_urns(count):
    return [f"urn:li:dataset:(urn:li:dataPlatform:dbt,db.main.t{n},PROD)" for n in range(count)]


@case("plan, apply and verify: domains", LARGE, "changes")
def publish_domains(size):
    with domains(size) as (hub, choice):
        yield lambda: hub.plan(choice).apply()


@contextmanager
def sdk_batches(size, read_back):
    """Read in batches, and write the missing domains in batches, with no precondition."""
    from datahub.metadata.schema_classes import DomainsClass

    from tests.datahub.catalogue import graph_of, proposal

    def read():
        entities = {}
        for batch in batches(wanted, READ_BATCH):
            entities |= graph.get_entities("dataset", batch, ["status", "domains"])
        return entities

    def publish():
        existing = read()
        graph.emit_mcps(
            [
                proposal(urn, DomainsClass([f"urn:li:domain:{domain}"]))
                for urn, domain in wanted.items()
                if urn in existing and "domains" not in existing[urn]
            ]
        )
        if read_back:
            assert all("domains" in aspects for aspects in read().values())

    with domains(size) as (hub, choice):
        wanted = dict(choice.assignments.select("urn", "domain").iter_rows())
        # Rest.li is the quicker of the SDK's two ways to write.
        graph = graph_of(hub, openapi_ingestion=False)
        yield publish


@publish_domains.peer("SDK get_entities, emit_mcps and read back", sizes=[10_000])
def sdk_verified(size):
    with sdk_batches(size, read_back=True) as publish:
        yield publish


@publish_domains.peer("the same, with no read back", sizes=[10_000])
def sdk_unverified(size):
    with sdk_batches(size, read_back=False) as publish:
        yield publish


@case("plan, apply and verify: descriptions", SMALL, "changes")
def publish_descriptions(size):
    from datahub.emitter.serialization_helper import pre_json_transform

    from tests.datahub.catalogue import schema

    origin, *copies = urns = table_urns(size // COLUMNS + 1)
    names = pl.DataFrame({"column": [f"c{n}" for n in range(COLUMNS)]})
    edges = pl.DataFrame({"dataset": copies}).join(names, how="cross")
    edges = edges.with_columns(
        upstream_dataset=pl.lit(origin), upstream_column="column", kind=pl.lit("copy")
    )
    described = names.with_columns(dataset=pl.lit(origin), description=pl.lit("A description."))
    reach = tk.propagate(tk.Lineage(described, edges))
    fields = pre_json_transform(schema(*names["column"]).to_obj())
    with catalogue("schemaMetadata", fields, urns) as hub:
        yield lambda: hub.plan(reach).apply()


@case("plan, apply and verify: freshness", (10, 100, 1_000), "tables")
def publish_freshness(size):
    now = datetime(2026, 3, 10, tzinfo=UTC)
    feed = pl.DataFrame({"at": pl.datetime_range(now - timedelta(30), now, "1h", eager=True)})
    results = [tk.detect_freshness(feed, now=now, urn=urn) for urn in table_urns(size)]
    with catalogue("status", {}, table_urns(size)) as hub:
        yield lambda: hub.plan(*results).apply()


@case("Receipt.load and undo", SMALL, "changes")
def undo(size):
    with domains(size) as (hub, choice):
        path = hub.plan(choice).apply().path
        yield lambda: tk.Receipt.load(path, hub).undo()


@case("Plan.save, load, export and plot", SMALL, "changes")
def keep(size):
    import toolkit.datahub.publishing.plot  # noqa: F401

    def call():
        tk.Plan.load(plan.save("plan.json"), hub).export("changes.json")
        plan.plot().figure.savefig(BytesIO())

    with domains(size) as (hub, choice):
        plan = hub.plan(choice)
        yield call


@case("connect and hub.domains", SMALL, "datasets")
def read_domains(size):
    with catalogue("domains", {"domains": ["urn:li:domain:sales"]}, table_urns(size)) as hub:
        yield lambda: tk.connect(hub.url, hub.token).domains()


@case("toolkit plan, apply and undo", SMALL, "changes")
def commands(size):
    from click.testing import CliRunner

    from toolkit.cli import main

    def call():
        for line in (
            "plan --dbt target --save p.json",
            "apply p.json --receipt r.json",
            "undo r.json",
        ):
            assert CliRunner().invoke(main, line, env=login).exit_code == 0

    with domains(size) as (hub, choice):
        choice.save("choices/domains.yml")
        login = {"TOOLKIT_DATAHUB_URL": hub.url, "TOOLKIT_DATAHUB_TOKEN": hub.token}
        yield call


@case("toolkit-domains source", SMALL, "datasets")
def source(size):
    from datahub.ingestion.api.common import PipelineContext

    from tests.datahub.catalogue import graph_of
    from toolkit.datahub.plugins.ingestion_source import DomainSource

    with domains(size) as (hub, choice):
        config = {"choice": str(choice.save("domains.yml")), "dbt": "target"}
        context = PipelineContext("benchmark", graph_of(hub))
        yield lambda: list(DomainSource.create(config, context).get_workunits())


@case("hub.receipts", (10, 1_000, 10_000), "hourly runs")
def past_runs(size):
    now = datetime(2026, 3, 10, tzinfo=UTC)
    feed = pl.DataFrame({"at": pl.datetime_range(now - timedelta(30), now, "1h", eager=True)})
    [urn] = table_urns(1)
    with catalogue("status", {}, [urn]) as hub:
        for hours in (0, 1):
            result = tk.detect_freshness(feed, now=now + timedelta(hours=hours), urn=urn)
            hourly = hub.plan(result).apply().path
        for number in range(size - 2):
            shutil.copy(hourly, hourly.with_name(f"{number}.json"))
        yield hub.receipts


@case("sandbox", (60, 600, 6_000), "nodes")
def seed(size):
    import toolkit.datahub.sandbox.dbt_source  # noqa: F401

    project = tk.load_dbt(dbt_project(size))
    yield lambda: tk.sandbox(project).close()


@case("column_lineage of a new sandbox", (60, 120, 600), "nodes")
def seed_with_lineage(size):
    with tk.sandbox(tk.load_dbt(dbt_project(size))) as hub:
        yield lambda: tk.column_lineage(hub)
