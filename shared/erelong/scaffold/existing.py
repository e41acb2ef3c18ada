"""`erelong init` in a project that exists: it adds settings, and changes nothing else."""

import json
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

from erelong.model.errors import ErelongError
from erelong.project import app, documents, reading
from erelong.project.reading import TABLE

_MARKS = ("pyproject.toml", "setup.cfg", "requirements*", "Pipfile", "*.py", "*/*.py", "src/*/*.py")
_NOT_THE_APP = (
    *("test", "tests", "docs", "examples", "scripts", "migrations", "alembic"),
    *("build", "dist", "node_modules"),
)
_DJANGO = re.compile(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)""")
ALERTS = '# alerts = "ops@example.com"  # who is told when a job dies. A deploy needs it, or "none"'


def is_project(folder: Path) -> bool:
    return any(any(folder.glob(mark)) for mark in _MARKS)


def add_settings(folder: Path) -> str:
    """Returns the lines added, or nothing if it has settings already."""
    path = folder / "pyproject.toml"
    pyproject = reading.toml(path) if path.exists() else {}
    if "erelong" in pyproject.get("tool", {}):
        return ""
    if not pyproject and (folder / "__init__.py").exists() and _is_inside_a_project(folder):
        raise ErelongError("This folder is a package. Run `erelong init` in its project's folder.")
    project = app.Project(folder.resolve(), pyproject)
    released = project.template.parent == project.root and (folder / "samconfig.toml").is_file()
    lines = _from_samconfig(folder / "samconfig.toml") if released else _guessed(project)
    added = "\n".join([*lines, ""])
    before = path.read_bytes() if path.exists() else b""
    gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
    after = before + (gap + added).replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    try:
        tomllib.loads(after.decode("utf-8-sig"))
    except tomllib.TOMLDecodeError:
        raise ErelongError(f"{path} cannot take a new table. Add this by hand:\n{added}") from None
    path.write_bytes(after)
    return added


def _is_inside_a_project(folder: Path) -> bool:
    marks = ("pyproject.toml", "setup.py", "manage.py")
    return any((parent / mark).exists() for parent in folder.resolve().parents for mark in marks)


def _guessed(project: app.Project) -> list[str]:
    # The stack is named now, so that renaming the project later does not deploy a second one.
    lines = [f"[{TABLE}]", f'stack = "{project.stack}"']
    for manage in (*project.root.glob("manage.py"), *sorted(project.root.glob("*/manage.py"))):
        if named := _DJANGO.search(manage.read_text("utf-8", "replace")):
            source = manage.parent
            lines.append(f'django = "{named[1]}"')
            lines += [f'source = "{source.name}"'] if source != project.root else []
            jobs = _named_jobs(source, project.name)
            return [*lines, *([f"jobs = {json.dumps(jobs)}"] if jobs else []), ALERTS]
    if (source := _source(project)) != project.source:
        lines.append(f"source = {json.dumps(source.name, ensure_ascii=False)}")
    jobs = _named_jobs(source, project.name) or _other_jobs(source, project.name)
    return [*lines, f"jobs = {json.dumps(jobs if jobs[1:] else jobs[0])}", ALERTS]


def _source(project: app.Project) -> Path:
    """The project's own package may be in a folder such as lib or backend."""
    own = _import_name(project.name)
    found = (path.parents[1] for path in sorted(project.root.glob(f"[!.]*/{own}/__init__.py")))
    folders = [
        one for one in found if _could_be_the_app(one) and not (one / "__init__.py").exists()
    ]
    return folders[0] if folders and not app.has_module(project.source, own) else project.source


def _import_name(project_name: str) -> str:
    return re.sub(r"\W", "_", project_name).lower()


def _packages(source: Path, project_name: str) -> list[str]:
    """The one that is named after the project comes first."""
    own = _import_name(project_name)
    names = [path.name for path in source.iterdir() if _is_package(path)]
    if not names:  # they may be inside a namespace, as corp.billing is
        inner = (path for path in source.glob("*/*") if _could_be_the_app(path.parent))
        names = [f"{path.parent.name}.{path.name}" for path in inner if _is_package(path)]
    return sorted(names, key=lambda name: (_import_name(name) != own, name))


def _named_jobs(source: Path, project_name: str) -> list[str]:
    names = [f"{package}.jobs" for package in _packages(source, project_name)]
    return [name for name in (*names, "jobs") if app.has_module(source, name)]


def _other_jobs(source: Path, project_name: str) -> list[str]:
    """The modules that define jobs, or else the usual place for the first one."""
    packages = _packages(source, project_name)
    defining = re.compile(rb"(?m)^class \w+\((erelong\.)?Job\b|^@(erelong\.)?task\b")
    found = [
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__")
        for package in packages
        for path in sorted(source.joinpath(*package.split(".")).rglob("*.py"))
        if b"erelong" in (code := path.read_bytes()) and defining.search(code)
    ]
    return found or [f"{packages[0]}.jobs" if packages else "jobs"]


def _is_package(path: Path) -> bool:
    return _could_be_the_app(path) and any(path.glob("*.py"))


def _could_be_the_app(path: Path) -> bool:
    named = path.name.isidentifier() and path.name not in _NOT_THE_APP
    return named and not (path / "pyvenv.cfg").exists()


def _from_samconfig(path: Path) -> list[str]:
    """A project that SAM deploys keeps its stacks' names, regions and parameters."""
    stages = {name: one for name, one in reading.toml(path).items() if isinstance(one, dict)}
    inherited = _parameters(_options(stages.get("default", {})))
    declared = documents.load(path.with_name("template.yaml"))["Parameters"]
    # Here a stage inherits the main settings, and in SAM it starts from the template's defaults.
    defaults = {
        name: str(parameter.get("Default", ""))
        for name, parameter in declared.items()
        if name in inherited or (name == "JobsPackage" and parameter.get("Default") != "jobs")
    }
    lines = []
    for stage in sorted({"default", *stages}, key=lambda name: (name != "default", name)):
        options = _options(stages.get(stage, {}))
        lines += [f"[{TABLE}]", ALERTS] if stage == "default" else [f"\n[{TABLE}.stages.{stage}]"]
        for key, option in (("stack", "stack_name"), ("region", "region")):
            lines += [f"{key} = {json.dumps(options[option])}"] if option in options else []
        for name, value in (defaults | _parameters(options)).items():
            lines.append(f"parameters.{name} = {json.dumps(value, ensure_ascii=False)}")
    return lines


def _options(stage: dict[str, Any]) -> dict[str, Any]:
    commands = (stage.get(command, {}).get("parameters", {}) for command in ("global", "deploy"))
    return {key: value for options in commands for key, value in options.items()}


def _parameters(options: dict[str, Any]) -> dict[str, str]:
    given = options.get("parameter_overrides", [])
    text = given if isinstance(given, str) else " ".join(given)
    pairs = shlex.split(re.sub(r"ParameterKey=(\w+),ParameterValue=", r"\1=", text))
    if not all("=" in pair for pair in pairs):
        raise ErelongError("Write each of samconfig.toml's parameter_overrides as Name=value.")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
