PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: setup demo test lint picture

setup: .venv/.dev

demo: .venv/.base
	$(BIN)/graphreg demo

# Two workers of one thread each: torch's threads spin, and crawl when they share a core.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

picture: .venv/.base
	$(BIN)/graphreg draw graphs/shopper.yaml -o docs/img/shopper.svg

# torch goes first, so that no other package chooses its version.
.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.base
	$(PIP) --editable ".[dev]"
	touch $@
