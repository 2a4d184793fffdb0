"""Planning, applying and undoing, against a sandbox in another process with 5 ms added."""

import multiprocessing
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from io import BytesIO

import polars as pl

import toolkit as tk
from benchmarks.harness import case
from benchmarks.inputs import dbt_project
from toolkit.datahub.client import Write, batches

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


@publish_domains.peer("SDK read-then-emit", sizes=[10_000])
def sdk_loop(size):
    from datahub.metadata.schema_classes import DomainsClass

    from tests.datahub.catalogue import graph_of, proposal

    def loop():
        for urn, domain in choice.assignments.iter_rows():
            if graph.get_aspect(urn, DomainsClass) is None:
                graph.emit(proposal(urn, DomainsClass([f"urn:li:domain:{domain}"])))

    with domains(size) as (hub, choice):
        graph = graph_of(hub)
        yield loop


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
    found = tk.detect_freshness(feed, now=now)
    results = [replace(found, dataset=urn) for urn in table_urns(size)]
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


@case("sandbox", (60, 120, 600), "nodes")
def seed(size):
    import toolkit.datahub.sandbox.seed  # noqa: F401

    project = tk.load_dbt(dbt_project(size))
    yield lambda: tk.sandbox(project).close()
