PYTHON ?= python3
# CORPUS=DIR adds public dbt projects (DIR/dbt/*/) and tables (DIR/tables/) to tests and benchmarks.
CORPUS ?=

BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
TEST_TOOLS := $(patsubst %,.tools/%/installed,dbt soda3 soda4 fakesnow mysql trino)
BENCH_TOOLS := $(patsubst %,.tools/%/installed,colibri osmosis dbt dbt-postgres trino)
WITH_CORPUS := $(if $(CORPUS),--corpus="$(CORPUS)")
PYTEST := $(BIN)/python -m pytest -n auto --dist loadfile $(WITH_CORPUS)

export DATAHUB_TELEMETRY_ENABLED := false

.PHONY: lab test test-all lint bench notebooks samples lock

# The PATH lets a notebook or a terminal run `toolkit`. In a container, the only user is root.
lab: .venv/base
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab --allow-root --LabApp.news_url= \
		--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate notebooks

test: .venv/base
	$(PYTEST)

# Also needs PostgreSQL, MariaDB, Java 17 and Chromium, which .ci/run installs, and micromamba.
test-all: .venv/full $(TEST_TOOLS)
	$(PYTEST) --full

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/full $(BENCH_TOOLS)
	$(BIN)/python -m benchmarks $(WITH_CORPUS)

# Refreshes the outputs that are committed in the notebooks.
notebooks: .venv/base
	$(BIN)/python -m tests.refresh_notebooks

samples: .tools/dbt/installed
	.tools/dbt/bin/python data/samples/regenerate.py

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: .venv/full
	$(LOCK) --all-extras --group test --group lint --group full -o requirements/full.txt
	$(LOCK) --group test --constraint requirements/full.txt -o requirements/base.txt

.venv/base: requirements/base.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) --no-deps --no-compile -r requirements/base.txt -e .
	touch $@

.venv/full: .venv/base requirements/full.txt
	$(BIN)/python $(PIP) --no-deps --no-compile -r requirements/full.txt
	touch $@

# dbt, Soda, fakesnow and the benchmarks' peers each pin packages that conflict with the others'.
.tools/%/installed: requirements/tools/%.txt
	$(PYTHON) -m venv --clear .tools/$*
	.tools/$*/bin/python $(PIP) --no-compile -r $<
	touch $@

# Servers that Debian does not package.
.tools/%/installed: requirements/servers/%.txt
	@command -v micromamba >/dev/null || { echo "Installing $* needs micromamba on the PATH."; exit 1; }
	rm -rf .tools/$*
	micromamba create --yes --quiet --override-channels --channel conda-forge \
		--prefix "$(CURDIR)/.tools/$*" --file $<
	touch $@
