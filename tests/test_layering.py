"""Imports run one way. Late and type-only imports count too."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAX_MODULES_IN_A_FOLDER = 15
# A module may import from its own subpackage, and from those on an earlier line.
LAYERS = [
    {"collector", "csv_layout", "errors", "graphs", "masking", "urns"},
    {"descriptions", "files", "frames"},
    {"choice_files", "display"},
    {"dbt"},
    {"warehouse"},
    {"domains", "lineage", "freshness"},
    {"propagation"},
    {"datahub", "writeback"},
    {"lineage_sources"},
    {"workspace"},
    {"cli"},
]
RANK = {name: number for number, layer in enumerate(LAYERS) for name in layer}


class Package:
    """The modules under `root`/toolkit, and what each imports of the others."""

    def __init__(self, root):
        self.files = {}
        # A stub lists what its lazy __init__ imports, and sorts after it.
        for path in sorted([*root.glob("toolkit/**/*.py"), *root.glob("toolkit/**/*.pyi")]):
            parts = path.relative_to(root).with_suffix("").parts
            self.files[".".join(parts).removesuffix(".__init__")] = path
        self.imports = {module: set(self._imported_by(module)) for module in self.files}

    def _imported_by(self, module):
        for node in ast.walk(ast.parse(self.files[module].read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names if alias.name in self.files)
            elif isinstance(node, ast.ImportFrom):
                start = [self.folder(module)] if node.level else []
                origin = ".".join(start + ([node.module] if node.module else []))
                for alias in node.names if origin in self.files else ():
                    submodule = f"{origin}.{alias.name}"
                    is_own = self.is_inside(module, origin) and origin != "toolkit"
                    is_listed = submodule in self._listed_by(origin)
                    yield (
                        submodule
                        if submodule in self.files and (is_own or not is_listed)
                        else origin
                    )

    def _listed_by(self, package):
        """What a package's __init__ offers by name: a submodule, or a function named like one."""
        nodes = ast.parse(self.files[package].read_text()).body
        offers = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        return {f"{package}.{alias.name}" for node in offers for alias in node.names}

    def folder(self, module):
        is_package = self.files[module].stem == "__init__"
        return module if is_package else module.rpartition(".")[0]

    def is_inside(self, module, package):
        return f"{module}.".startswith(f"{package}.")

    def pairs(self):
        return [(module, other) for module in self.files for other in sorted(self.imports[module])]

    def upward(self):
        """Imports from a later layer, or from `toolkit` itself, which offers every layer."""
        found = []
        for module, other in self.pairs():
            if module != "toolkit":
                own, theirs = module.split(".")[1], other.partition(".")[2].split(".")[0]
                if other == "toolkit" or (own != theirs and RANK[theirs] >= RANK[own]):
                    found.append((module, other))
        return found

    def past_an_init(self):
        return [
            (module, other)
            for module, other in self.pairs()
            if self.folder(other) != other and not self.is_inside(module, self.folder(other))
        ]

    def circles(self):
        remaining, found = {module: set(others) for module, others in self.imports.items()}, []
        while True:
            try:
                TopologicalSorter(remaining).prepare()
                return found
            except CycleError as error:
                circle = error.args[1][::-1]
                found.append(" > ".join(circle))
                remaining[circle[0]].remove(circle[1])


@pytest.fixture(scope="module")
def package():
    return Package(ROOT)


def test_imports_run_one_way(package):
    assert package.upward() == []


def test_a_subpackage_is_used_through_its_init(package):
    assert package.past_an_init() == []


def test_no_modules_import_one_another_in_a_circle(package):
    assert package.circles() == []


def test_no_folder_is_crowded(package):
    packages = set(map(package.folder, package.files))
    folders = [module.rpartition(".")[0] for module in package.files if module not in packages]
    assert {each for each in folders if folders.count(each) > MAX_MODULES_IN_A_FOLDER} == set()


@pytest.mark.parametrize(
    ("source", "check"),
    [
        ("from toolkit import cli", "upward"),
        ("from toolkit import load_dbt", "upward"),
        ("import toolkit as tk", "upward"),
        ("from toolkit.display.table import show", "past_an_init"),
        ("from toolkit.display import table", "past_an_init"),
        ("def late():\n    from toolkit.dbt.second import name", "circles"),
        ("if TYPE_CHECKING:\n    from toolkit.dbt import second", "circles"),
    ],
)
def test_the_checks_catch_each_kind_of_import(tmp_path, source, check):
    empty = ["__init__", "cli/__init__", "dbt/__init__", "display/__init__", "display/table"]
    files = dict.fromkeys(empty, "") | {"dbt/second": "import toolkit.dbt.first"}
    for name, text in (files | {"dbt/first": source}).items():
        path = tmp_path / "toolkit" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert len(getattr(Package(tmp_path), check)()) == 1
