"""`erelong init` in a new folder: example jobs, their tests, and a few lines of settings."""

import shutil
from pathlib import Path

from erelong.model.errors import ErelongError
from erelong.project.app import stack_name
from erelong.scaffold import existing, origin
from erelong.util.paths import packaged_project

# pyproject.toml puts these files in the wheel.
COPIED = ("demo.py", "events", "functions/jobs", "functions/requirements.txt", "tests/example")

_README = """\
# {name}

Background jobs, run by Erelong. The job classes are in `functions/jobs/`, what they depend on goes
in `functions/requirements.txt`, and the stack's settings are in `pyproject.toml`.

| Command | What it does |
|---|---|
| `make demo` | Shows example jobs on a local stack |
| `make test` | Runs the tests |
| `make dev` | Serves the local stack, and reloads jobs on save |
| `.venv/bin/erelong generate job NAME` | Writes a job and its test |
| `make deploy` | Builds and deploys the stack `{name}`. `STAGE=staging` deploys `{name}-staging` |
| `make redrive` | Puts dead jobs back |

To upgrade Erelong, change its line in `requirements-dev.txt`. The example jobs, with `demo.py`,
`events/` and `tests/example/`, can be deleted.
"""
_PYPROJECT = """\
[tool.erelong]
stack = "{name}"
jobs = "jobs"
{alerts}

[tool.erelong.stages.staging]
recurring = false

[tool.pytest.ini_options]
testpaths = ["tests"]
addopts = "--import-mode=importlib"
"""
_MAKEFILE = """\
PYTHON ?= python3
STAGE ?= default
BIN := .venv/bin

.PHONY: demo test dev build deploy redrive

demo: .venv/installed
\t@$(BIN)/python demo.py

test: .venv/installed
\t$(BIN)/pytest -q

dev: .venv/installed
\t@$(BIN)/erelong dev

build deploy: .venv/installed
\t$(BIN)/erelong $@ --stage $(STAGE) $(ARGS)

redrive: .venv/installed
\t@ERELONG_STACK="$${{ERELONG_STACK:-{name}$(addprefix -,$(filter-out default,$(STAGE)))}}" \\
\t\t$(BIN)/erelong redrive $(or $(ARGS),--all)

.venv/installed: requirements-dev.txt functions/requirements.txt
\t"$(PYTHON)" -m venv .venv
\t$(BIN)/pip install --quiet -r requirements-dev.txt -r functions/requirements.txt
\t@touch $@
"""
_WRITTEN = {
    "README.md": _README,
    "pyproject.toml": _PYPROJECT,
    "Makefile": _MAKEFILE,
    ".gitignore": ".venv/\n__pycache__/\n.*_cache/\n",
}


def create(folder: Path) -> str:
    """Returns the stack's name."""
    if folder.exists() and (folder.is_file() or any(p.name != ".git" for p in folder.iterdir())):
        raise ErelongError(f"{folder} is not an empty folder or a Python project. Name a new one.")
    name = stack_name(folder.resolve().name)
    source = packaged_project()
    for path in COPIED:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if (source / path).is_dir():
            shutil.copytree(
                source / path, folder / path, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copyfile(source / path, folder / path)
    for path, text in _WRITTEN.items():
        (folder / path).write_text(text.format(name=name, alerts=existing.ALERTS), "utf-8")
    (folder / "requirements-dev.txt").write_text(f"{origin.requirement(folder)}\n", "utf-8")
    return name
