# Each target first sets up what it needs in .venv. ARGS goes to the command that it runs.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
BENCHMARKS ?= peers scoring interfaces single startup scaling labels patterns closed_loop learners encoders markup masking memory crowded rebuild http_api search review_order discover broker replicas failover
CHAOS_KILLS ?= 1000

.PHONY: demo test test-all lint kafka chaos bench pins

demo: $(VENV)/installed
	$(BIN)/streamclf demo $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest -m 'not slow and not on_demand' $(ARGS)

# Also the tests that need a broker, a browser or the corpora.
test-all: $(VENV)/installed-dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:
	$(PYTHON) deploy/kafka/broker.py $(ARGS)

chaos: $(VENV)/installed-dev
	CHAOS_KILLS=$(CHAOS_KILLS) $(BIN)/pytest tests/kafka/test_chaos.py -k late_labels -s --timeout=0 $(ARGS)
	$(BIN)/pytest tests/kafka -m on_demand -s $(ARGS)

bench: $(VENV)/installed-bench
	@for part in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$part $(ARGS) || exit; done

# Pin the newest versions that pyproject.toml allows, as found in a throw-away environment.
pins:
	$(PYTHON) -m venv --clear .cache/pins
	.cache/pins/bin/pip install --quiet --editable '.[dev,bench,sentence-transformers]'
	.cache/pins/bin/pip freeze --exclude-editable > constraints.txt

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("streamclf needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(INSTALL) --constraint constraints.txt --editable '.[$*]'
	@touch $@
