PYTHON ?= python3
BIN := .venv/bin
# `make serve EXTRAS=cuda` adds the CUDA libraries.
EXTRAS ?=
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Where .ci/install-tools puts the programs that the tests drive.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: install install-dev serve test lint docs speed evidence

install: .venv/installed-$(EXTRAS)

install-dev: .venv/installed-dev

serve: install
	$(BIN)/tcdetect serve $(ARGS)

test: install-dev
	$(BIN)/pytest $(ARGS)

speed evidence: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks.$@ $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: install-dev
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	$(BIN)/python -m compileall -q service
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[$*]"
	$(BIN)/python -m compileall -q service
	touch $@
