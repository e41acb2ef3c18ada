"""Copying the application's own code, as it is on disk."""

import contextlib
import fnmatch
import importlib.metadata
import shutil
from pathlib import Path

from erelong.deploy import library
from erelong.project.app import Project
from erelong.project.reading import TABLE, InvalidSetting

_NEVER = (".*", "__pycache__", "*.pyc", "*.egg-info", "node_modules")
# What shares a project's top folder with its code.
_NOT_THE_APP = (
    *("test", "tests", "test_*.py", "conftest.py", "setup.py", "noxfile.py", "cdk.out"),
    *("benchmarks", "build", "dist", "doc", "docs", "examples"),
)
_DATA = ("templates", "locale")  # Django and Flask keep these beside the code


def copy(project: Project, target: Path) -> None:
    source, settings = project.source, project.settings

    def left_out(folder: str | Path, names: list[str]) -> list[str]:
        return [name for name in names if _is_left_out(Path(folder, name), project)]

    chosen = [
        path
        for path in sorted(source.iterdir())
        if not _is_left_out(path, project) and (source != project.root or _is_app(path, project))
    ]
    for pattern in settings.include:
        inside = not Path(pattern).is_absolute() and ".." not in Path(pattern).parts
        if not (matches := sorted(project.root.glob(pattern)) if inside else []):
            raise InvalidSetting(f"{TABLE}.include: nothing in {project.root} matches {pattern!r}.")
        chosen += [path for path in matches if _is_meant(path, pattern, project)]
    target.mkdir(parents=True)
    for path in chosen:
        place = target / path.relative_to(source if path.is_relative_to(source) else project.root)
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, place, ignore=left_out, dirs_exist_ok=True)
        else:
            shutil.copy(path, place)
    if version := _version(project):
        library.describe(project.name, version, target)


def _is_left_out(path: Path, project: Project) -> bool:
    excluded = [pattern.removeprefix("./").rstrip("/") for pattern in project.settings.exclude]
    names = [path.name]
    if path.is_relative_to(project.root):
        names.append(path.relative_to(project.root).as_posix())
    return (
        any(fnmatch.fnmatch(name, pattern) for name in names for pattern in excluded)
        or any(fnmatch.fnmatch(path.name, pattern) for pattern in _NEVER)
        or not path.exists()  # a link to nothing
        or (path / "pyvenv.cfg").exists()
        or (path / "conda-meta").exists()
    )


def _is_meant(match: Path, pattern: str, project: Project) -> bool:
    """A wildcard does not bring back what is left out, such as .env. Only naming it does."""
    named = Path(pattern).parts
    hidden = [part for part in named if part.startswith(".")]
    return all(
        path.name in named
        or any(fnmatch.fnmatch(path.name, part) for part in hidden)
        or not _is_left_out(path, project)
        for path in (match, *match.parents)
        if project.root in path.parents
    )


def _is_app(path: Path, project: Project) -> bool:
    if path.name in _DATA or path.stem in (name.partition(".")[0] for name in project.jobs):
        return True
    if any(fnmatch.fnmatch(path.name, pattern) for pattern in _NOT_THE_APP):
        return False
    return path.suffix == ".py" or (path.name.isidentifier() and any(path.rglob("*.py")))


def _version(project: Project) -> str | None:
    poetry = project.pyproject.get("tool", {}).get("poetry", {})
    table = poetry | project.pyproject.get("project", {})
    if "version" in table.get("dynamic", ()):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(project.name)
    return str(table.get("version", 0)) if "name" in table else None
