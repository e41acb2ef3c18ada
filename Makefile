# Each target installs what it needs into this folder.

PYTHON ?= python3
STAGE ?= default
BIN := .venv/bin

# Lambda's Python, which `sam build` needs too.
PYTHON313 ?= $(shell for python in python3.13 "$$(pyenv root 2>/dev/null)"/versions/3.13*/bin/python; \
	do "$$python" -c 'import sys; print(sys.executable)' 2>/dev/null && break; done)
NEEDS_313 = $(or $(PYTHON313),$(error Python 3.13 is needed for this. Install it, or set PYTHON313))
SAM = PATH="$(dir $(NEEDS_313)):$$PATH" SAM_CLI_TELEMETRY=0 .venv-sam/bin/sam

.PHONY: demo test dev build deploy redrive

demo: .venv/installed
	@$(BIN)/python demo.py

test: .venv/installed
	$(BIN)/pytest -q -n auto -m "not slow"

dev: .venv/installed
	@$(BIN)/erelong dev

build: .venv-sam/installed
	$(SAM) build --config-env $(STAGE) $(ARGS)

deploy: build
	$(SAM) deploy --config-env $(STAGE)

# make redrive ARGS="--job SyncInvoice". With no ARGS it offers to redrive every dead job.
redrive: .venv/installed
	@ERELONG_STACK="$${ERELONG_STACK:-$$($(BIN)/python -c '$(STACK_NAME)')}" \
		$(BIN)/erelong redrive $(or $(ARGS),--all)

STACK_NAME = import tomllib; stages = tomllib.load(open("samconfig.toml", "rb")); \
	print(stages["$(STAGE)"]["global"]["parameters"]["stack_name"])

# $(call environment,folder,python): a virtual environment with Erelong and the application.
define environment
	@"$(2)" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Erelong needs Python 3.11 or later. Set PYTHON.")'
	"$(2)" -m venv $(1)
	$(1)/bin/pip install --quiet --no-deps -r requirements/dev.txt
	cd shared && ../$(1)/bin/pip install --quiet --no-deps -r requirements.txt
	$(1)/bin/pip install --quiet --no-deps --no-build-isolation -e .
	$(if $(shell grep -v '^\#' functions/requirements.txt),$(1)/bin/pip install --quiet -r functions/requirements.txt)
endef

.venv/installed: requirements/dev.txt shared/requirements.txt functions/requirements.txt
	$(call environment,.venv,$(PYTHON))
	@touch $@

# SAM pins its own dependencies, so it lives apart.
.venv-sam/installed: requirements/sam.txt
	"$(NEEDS_313)" -m venv .venv-sam
	.venv-sam/bin/pip install --quiet --no-deps -r $<
	@touch $@

-include contributing.mk
