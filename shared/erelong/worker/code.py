"""Finding the application's job packages from a project's folder."""

import os
import sys
from pathlib import Path

from erelong.model.errors import NotConfigured, quoted
from erelong.project import app, live


def packages(given: str | None, project: app.Project | None = None) -> list[str]:
    project = project or app.find()
    listed = given or os.environ.get("ERELONG_JOBS") or ",".join(project.imports)
    names = listed.replace(",", " ").split()
    for name in names or [""]:
        if not all(part.isidentifier() for part in name.split(".")):
            raise NotConfigured(
                f"Job packages are named as they are imported, such as jobs or shop.jobs, "
                f"not {quoted(name)}."
            )
    return names


def add_to_path() -> None:
    """Without settings ./functions comes first, since on Lambda it is the root."""
    if (project := app.find()).configured:
        live.add_to_path(project)
    else:
        sys.path[:0] = [str(Path.cwd() / "functions"), str(Path.cwd())]


def explain_missing(error: BaseException, names: list[str]) -> str | None:
    """Advice if `error` says that a job package itself was not found."""
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if not any(f"{name}.".startswith(f"{missing}.") for name in names):
        return None
    return (
        f"There is no package {missing!r} in the project's source or on Python's path. "
        "Run this in your project's folder, or name the package with --jobs."
    )
