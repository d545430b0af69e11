# Each target sets up what it needs in a virtual environment, and leaves the git tree clean.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Without their bytecode, each process that the tests start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long check docs test-lowest

demo: $(VENV)/.demo
	$(BIN)/segeval evaluate fixtures/scene/smooth.tif \
		--reference fixtures/scene/reference.tif --legend fixtures/scene/legend.csv

test: $(VENV)/.test
	$(PYTEST) -m "not long" $(ARGS)

# Simulations, jobs at the limits of size, cold compiles, every pair of flags, and the benchmarks' own tests.
test-long: $(VENV)/.test
	$(PYTEST) -m long $(ARGS)

check: $(VENV)/.check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site with search, in site/. Any warning fails the build.
docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

# The tests with every dependency at its lower bound.
test-lowest:
	mkdir -p .venv-lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' >.venv-lowest/pins.txt
	$(MAKE) test VENV=.venv-lowest \
		INSTALL=".venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/pins.txt"

$(VENV)/.demo: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: $(VENV)/.demo
	$(INSTALL) --editable ".[vector,cluster,volumes,annotations]" --group test
	touch $@

$(VENV)/.check: $(VENV)/.test
	$(INSTALL) --group check
	touch $@

$(VENV)/.docs: $(VENV)/.demo
	$(INSTALL) --group docs
	touch $@
