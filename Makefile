PYTHON ?= python3
BIN := .venv/bin
# Compiling every module is half of an install's time. Python compiles, and keeps, the few that it imports.
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
unexport PYTHONDONTWRITEBYTECODE
PYTEST := pytest --quiet --numprocesses 2 --dist worksteal

.PHONY: setup demo test test-all lowest lint lint-js picture

setup: .venv/.dev

demo: .venv/.base
	$(BIN)/graphreg demo

# Two workers of one thread each: torch's threads spin, and crawl when they share a core.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST) -m "not slow"

test-all: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

# The tests again, with every dependency but torch at the lower bound that pyproject.toml states.
LOWEST ?= .venv/lowest
BOUNDS = $(shell grep -oE '[a-z0-9.-]+>=[0-9.]+' pyproject.toml | grep -vE '^(torch|setuptools)>' | tr '>' '=')
lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet torch==2.13.0
	$(LOWEST)/bin/pip install --quiet $(BOUNDS) build grimp openpyxl playwright polars pytest pytest-xdist --editable .
	OMP_NUM_THREADS=1 $(LOWEST)/bin/$(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js:
	npx --yes --package typescript@5.9.3 tsc
	npx --yes @biomejs/biome@2.6.12 ci

picture: .venv/.dev
	$(BIN)/python -m experiments.benchmarks.editor --picture docs/img/editor.png
	$(BIN)/graphreg draw graphs/shopper.yaml -o docs/img/shopper.svg
	$(BIN)/graphreg draw graphs/scms/cursed_user.yaml --view beliefs -o docs/img/cursed_user.svg

# torch goes first, so that no other package chooses its version.
.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.base
	$(PIP) --editable ".[dev]"
	touch $@
