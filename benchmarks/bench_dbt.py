"""Loading dbt's artifacts. The large inputs are manifests of more than 50 MB."""

import json

import toolkit as tk
from benchmarks.harness import case, corpus
from benchmarks.inputs import SAMPLES, dbt_project


def register(name, original, sizes, *, with_catalog=False):
    @case(name, sizes, "nodes")
    def ours(size):
        folder = dbt_project(size, original())
        manifest = folder / ("manifest.json" if with_catalog else "alone.json")
        if not manifest.exists():
            manifest.hardlink_to(folder / "manifest.json")
        tk.load_dbt(SAMPLES / "target")
        yield lambda: tk.load_dbt(manifest)

    @ours.peer("json.load", sizes[1:2])
    def standard_library(size):
        folder = dbt_project(size, original())
        kinds = ["manifest", "catalog"] if with_catalog else ["manifest"]
        yield lambda: [json.loads((folder / f"{kind}.json").read_text()) for kind in kinds]

    @ours.peer("dbt-artifacts-parser", sizes[1:2])
    def artifacts_parser(size):
        from dbt_artifacts_parser import parser

        folder = dbt_project(size, original())
        parsers = {"manifest": parser.parse_manifest}
        if with_catalog:
            parsers["catalog"] = parser.parse_catalog
        yield lambda: [
            parse(json.loads((folder / f"{kind}.json").read_text()))
            for kind, parse in parsers.items()
        ]


def public(name):
    return lambda: corpus() / "dbt" / name


register("load_dbt, sample manifest", lambda: SAMPLES / "target", (60, 20_000, 200_000))
register("load_dbt, Synthetix manifest", public("synthetix"), (1_300, 26_000))
register("load_dbt, Shopify manifest", public("fivetran-shopify-2022"), (150, 6_000))
register(
    "load_dbt, Shopify with catalog",
    public("fivetran-shopify-2022"),
    (150, 6_000),
    with_catalog=True,
)


@case("Project.plot", (60, 2_000, 20_000), "nodes")
def plot(size):
    project = tk.load_dbt(dbt_project(size))
    project.plot().figure.canvas.draw()
    yield lambda: project.plot().figure.canvas.draw()
