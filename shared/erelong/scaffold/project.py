"""`erelong init`: a new SAM project, copied from the files that Erelong itself is deployed by."""

import re
import shutil
from pathlib import Path

from erelong.model.errors import ErelongError
from erelong.scaffold import origin
from erelong.util.paths import packaged_project

# pyproject.toml puts the same files in the wheel.
COPIED = (
    ".gitignore",
    "Makefile",
    "demo.py",
    "events",
    "functions",
    "requirements/dev.txt",
    "requirements/sam.txt",
    "samconfig.toml",
    "shared/Makefile",
    "shared/requirements.txt",
    "template.yaml",
    "tests/example",
)
_LONGEST_NAME = 40  # leaves room for "-staging" and the names of queues and functions

_README = """\
# {name}

Background jobs, run by Erelong. The job classes are in `functions/jobs/`, and what they depend on
goes in `functions/requirements.txt`.

| Command | What it does |
|---|---|
| `make demo` | Shows four jobs' lives on a local stack |
| `make test` | Runs the tests |
| `make dev` | Serves the local stack, and reloads jobs on save |
| `.venv/bin/erelong generate job NAME` | Writes a job and its test |
| `make deploy` | Builds and deploys the stack `{name}`. `STAGE=staging` deploys `{name}-staging` |
| `make redrive` | Puts dead jobs back |

The example jobs, with `demo.py`, `events/` and `tests/example/`, can be deleted.
"""
_PYTEST = """\
[pytest]
testpaths = tests
pythonpath = functions
addopts = --import-mode=importlib
"""


def create(folder: Path) -> str:
    """Returns the stack's name."""
    if folder.exists() and (folder.is_file() or any(p.name != ".git" for p in folder.iterdir())):
        raise ErelongError(f"{folder} is not an empty folder. Name a new one.")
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
    (folder / "README.md").write_text(_README.format(name=name))
    (folder / "pytest.ini").write_text(_PYTEST)
    stages = folder / "samconfig.toml"
    stages.write_text(stages.read_text().replace('stack_name = "erelong', f'stack_name = "{name}'))
    with (folder / "shared/requirements.txt").open("a") as layer:
        layer.write(f"{origin.requirement(folder / 'shared')}\n")
    return name


def stack_name(folder_name: str) -> str:
    """CloudFormation takes letters, digits and hyphens, and a letter first."""
    name = "-".join(re.findall("[a-z0-9]+", folder_name.lower()))
    return (name if name[:1].isalpha() else f"jobs-{name}")[:_LONGEST_NAME].rstrip("-")
