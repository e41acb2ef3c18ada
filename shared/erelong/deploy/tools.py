"""The other programs that a build and a deploy run: uv, Lambda's Python and SAM."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from erelong.model.errors import ErelongError
from erelong.util.paths import packaged_project

PYTHON_VERSION = "3.13"  # the template's runtime


def run(command: list[str | Path], folder: Path, failure: str) -> str:
    """What it printed. If it fails, the error is `failure` and what it complained of."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ErelongError(f"{failure}\n{(done.stderr or done.stdout).strip()}")
    return done.stdout


def uv() -> list[str | Path]:
    if importlib.util.find_spec("uv") is None:
        raise ErelongError("A build needs uv. Install Erelong with [cli] or [dev].")
    return [sys.executable, "-P", "-m", "uv"]


def python() -> str:
    """Only Lambda's version of Python writes the .pyc files that Lambda reads."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = subprocess.run(
        [*uv(), "python", "find", "--no-project", PYTHON_VERSION], capture_output=True, text=True
    )
    for candidate in (
        os.environ.get("PYTHON313", ""),
        sys.executable,
        found.stdout.strip(),
        *map(str, pyenv.glob(f"versions/{PYTHON_VERSION}*/bin/python")),
    ):
        if shutil.which(candidate):
            version = subprocess.run([candidate, "-V"], capture_output=True, text=True).stdout
            if version.startswith(f"Python {PYTHON_VERSION}."):
                return candidate
    raise ErelongError(
        f"A build needs Python {PYTHON_VERSION}, which the functions run on. Install it, for "
        f"example with `uv python install {PYTHON_VERSION}`, or set PYTHON313 to its path."
    )


def sam() -> list[str | Path]:
    """The SAM on the path. Without one, uv fetches the release that Erelong is tested with."""
    if installed := shutil.which("sam"):
        return [installed]
    pins = packaged_project() / "requirements/sam.txt"
    package = ("--constraints", str(pins), "--from", "aws-sam-cli")
    return [*uv(), "tool", "run", "--python", python(), *package, "sam"]
