# `make` lists the targets. Each one builds the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder -r fEs
READY := .venv/.ready
PROTOS := $(shell find protos/repasse -name '*.proto' | sort)
# Where `bash .ci/tools` puts buf, helm and the like. Without them, the tests that need them are skipped.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The tests start many processes, and each would compile Repasse again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo console phone test test-slow test-live chaos bench lint format messages protos docs baseline lock

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

install: $(READY) ## Install Repasse and its development tools into .venv

$(READY): requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement requirements-dev.txt --editable .
	@touch $@

demo: $(READY) ## Play both example offices through the four services; MODEL=PROVIDER/MODEL uses a real model
	@$(BIN)/repasse demo $(if $(MODEL),--model $(MODEL))

console: $(READY) ## Open the web console on the example offices
	@$(BIN)/repasse console --demo

phone: $(READY) ## Write to a connection through a stand-in of WhatsApp, as in the tutorial; ARGS=--help
	@$(BIN)/python -m tests.channels.stand_ins.phone $(ARGS)

test: $(READY) ## Run the tests, on SQLite and, if it is installed, on PostgreSQL
	$(PYTEST) $(ARGS)

test-slow: $(READY) ## Run what `make test` leaves out: tests that drive a browser, a released commit or a whole deployment
	$(PYTEST) -m slow $(ARGS)

test-live: $(READY) ## Check the three model APIs against the server in REPASSE_LIVE_URL
	$(BIN)/pytest -m live tests/live $(ARGS)

chaos: $(READY) ## Send traffic while killing services, and check that nothing is lost; ARGS=--help
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(READY) ## Measure CPU and latency per turn; ARGS=--help
	$(BIN)/python -m tests.load $(ARGS)

lint: $(READY) ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY) ## Mend what `make lint` can mend by itself
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

messages: $(READY) ## Bring the Portuguese catalogues in line with the source, and list what is left to translate
	@$(BIN)/python -m tests.translation.messages

protos: $(READY) ## Generate protos/gen from the contracts, and then the reference
	mkdir -p protos/gen
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc --proto_path=protos \
		--python_out=protos/gen --grpc_python_out=protos/gen \
		--mypy_out=quiet:protos/gen --mypy_grpc_out=quiet:protos/gen $(PROTOS)
	$(MAKE) --no-print-directory docs

docs: $(READY) ## Write the generated pages of docs/reference, and openapi.json, from the source
	$(BIN)/python -m docs.generators

baseline: ## Freeze today's public contract, which CI then keeps from breaking; needs buf
	buf build protos --path protos/repasse/v1 --exclude-source-info --output protos/baseline.binpb

lock: $(READY) ## Pin the dependencies in pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --all-extras --group dev --output-file requirements-dev.txt
