# Targets for working on Erelong itself. The Makefile includes this file.

CHECK := .venv-check/bin

.PHONY: lint test-all test-deploy soak bench lock

lint: .venv-check/installed
	$(CHECK)/ruff check .
	$(CHECK)/ruff format --check .
	$(CHECK)/mypy
	$(CHECK)/lint-imports --no-logo

# On Python 3.13, and with the slow tests: a browser, real processes, `sam build`, fresh installs.
# Then the Django tests again, on its long-term release.
test-all: .venv-check/installed .venv-sam/installed .venv-django-lts/installed
	PYTHON313="$(NEEDS_313)" $(CHECK)/pytest -q -n auto -rs $(ARGS)
	.venv-django-lts/bin/pytest -q tests/django

# Deploys to MiniStack on loopback, which is not AWS. Each file has an emulator of its own.
test-deploy: .venv-check/installed .venv-sam/installed .venv-emulator/installed
	PYTHON313="$(NEEDS_313)" SAM="$(CURDIR)/.venv-sam/bin/sam" \
		MINISTACK="$(CURDIR)/.venv-emulator/bin/ministack" \
		$(CHECK)/pytest -q -n 2 --dist loadfile tests/deploy/emulated $(ARGS)

soak: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m simulation $(ARGS)

bench: .venv-check/installed .venv-sam/installed
	$(CHECK)/python -m benchmarks $(ARGS)

COMPILE = $(CHECK)/uv pip compile --quiet --no-header --no-annotate --universal --python-version
lock: .venv-check/installed
	$(COMPILE) 3.11 pyproject.toml --extra dev requirements/dev.in --no-emit-package erelong -o requirements/dev.txt
	$(COMPILE) 3.11 pyproject.toml --extra alerts --extra cron -c requirements/dev.txt -o shared/requirements.txt
	$(COMPILE) 3.13 requirements/check.in -o requirements/check.txt
	$(COMPILE) 3.13 requirements/sam.in -o requirements/sam.txt
	$(COMPILE) 3.13 requirements/peers.in -o requirements/peers.txt
	$(COMPILE) 3.11 requirements/django-lts.in -o requirements/django-lts.txt
	$(COMPILE) 3.13 requirements/emulator.in -o requirements/emulator.txt

.venv-check/installed: requirements/dev.txt requirements/check.txt
	$(call environment,.venv-check,$(NEEDS_313))
	$(CHECK)/pip install --quiet --no-deps -r requirements/check.txt
	@touch $@

.venv-django-lts/installed: requirements/dev.txt requirements/django-lts.txt
	$(call environment,.venv-django-lts,$(PYTHON))
	.venv-django-lts/bin/pip install --quiet --no-deps -r requirements/django-lts.txt
	@touch $@

# MiniStack pins its own botocore, so it lives apart.
.venv-emulator/installed: requirements/emulator.txt
	"$(NEEDS_313)" -m venv .venv-emulator
	.venv-emulator/bin/pip install --quiet --no-deps -r $<
	@touch $@
