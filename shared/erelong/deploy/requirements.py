"""What an application depends on, as it declares and locks it."""

import importlib.metadata
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from erelong.deploy import tools
from erelong.model.errors import ErelongError
from erelong.project import reading
from erelong.project.app import Project

_PIN = re.compile(r"(?m)^([A-Za-z0-9][\w.-]*)(?:\[.*?\])? *(== *[^\s;\\]+(?: *;[^\\#\n]+)?)")


def declared(project: Project) -> list[Path]:
    """The files that list the application's dependencies, in forms that uv reads."""
    root, table = project.root, project.pyproject.get("project", {})
    if table.get("dependencies") or "dependencies" in table.get("dynamic", ()):
        names = ["pyproject.toml"]
    else:
        names = [] if _poetry(project) else ["requirements.txt", "setup.py"]
    found = [root / name for name in names if (root / name).is_file()][:1]
    if project.source != root and (beside := project.source / "requirements.txt").is_file():
        found.append(beside)
    if names and not found and (root / "requirements").is_dir():
        raise ErelongError(
            "It is not clear which file in requirements/ is for production. Add a "
            "requirements.txt that names it, with a line such as `-r requirements/production.txt`."
        )
    return found


def own(project: Project) -> list[str]:
    """What Erelong itself needs on Lambda, with the extras that the application asks for."""
    text = "".join(path.read_text("utf-8", "replace") for path in declared(project))
    asked = " ".join(re.findall(r"(?i)erelong\S*\[(.*?)\]", text))
    extras = {"", "alerts", "cron", *(name for name in ("django", "sqlalchemy") if name in asked)}
    needed = []
    for line in importlib.metadata.requires("erelong") or ():
        requirement, _, marker = line.partition(";")
        if "".join(re.findall(r"extra == ['\"](\w+)", marker)) in extras:
            needed.append(requirement)
    return needed


def from_poetry(project: Project) -> list[str]:
    """Poetry's own table, which uv does not read. The versions come from the lock file."""
    if not (table := _poetry(project)) or project.root / "pyproject.toml" in declared(project):
        return []
    if not (path := project.root / "poetry.lock").is_file():
        raise ErelongError("The dependencies are Poetry's. Run `poetry lock` first.")
    in_lock = {_canonical(one["name"]): one for one in reading.toml(path)["package"]}
    lines = []
    for name, given in table.items():
        options = given if isinstance(given, dict) else {}
        if name in ("python", "erelong") or options.get("optional"):
            continue
        if (package := in_lock.get(_canonical(name))) is None:
            raise ErelongError(f"poetry.lock does not have {name}. Run `poetry lock`.")
        place = _place(package.get("source", {}), project.root)
        wanted = f"{name}[{','.join(options.get('extras', ()))}]{place}"
        lines.append(" ; ".join(filter(None, [wanted, options.get("markers")])))
    return lines


def _poetry(project: Project) -> dict[str, Any]:
    return dict(project.pyproject.get("tool", {}).get("poetry", {}).get("dependencies", {}))


def _place(source: dict[str, str], root: Path) -> str:
    """Where a package of Poetry's comes from, if that is not an index."""
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    match source.get("type"):
        case "git":
            return f" @ git+{source['url']}@{source['resolved_reference']}{inside}"
        case "url":
            return f" @ {source['url']}{inside}"
        case "file" | "directory":
            return f" @ {(root / source['url']).resolve().as_uri()}"
    return ""


def _canonical(name: str) -> str:
    return re.sub("[-_.]+", "-", name).lower()


def from_pipenv(project: Project) -> list[str]:
    """A Pipfile's packages, which uv does not read."""
    if declared(project) or not (path := project.root / "Pipfile.lock").is_file():
        return []
    lines = []
    for name, one in json.loads(path.read_bytes())["default"].items():
        version = f" @ git+{one['git']}@{one['ref']}" if "git" in one else one.get("version", "")
        lines.append(" ; ".join(filter(None, [name + version, one.get("markers")])))
    return lines


def locked(project: Project) -> list[str]:
    """The versions that the project's lock file holds its dependencies to."""
    root = project.root
    if exported := _exported(root):
        return exported
    for name in ("poetry.lock", "pdm.lock", "pylock.toml"):
        if (root / name).is_file():
            return list(_from_toml(root / name))
    if (path := root / "requirements.txt").is_file() and path not in declared(project):
        return ["".join(pin) for pin in _PIN.findall(path.read_text("utf-8-sig", "replace"))]
    return []


def from_uv(project: Project) -> list[str]:
    """All that uv.lock installs for production, less what only Erelong's tools need."""
    return _exported(project.root, "--prune", "erelong")


def _exported(root: Path, *options: str) -> list[str]:
    if not any((folder / "uv.lock").is_file() for folder in (root, *_workspace(root))):
        return []
    command = [*tools.uv(), "export", "--frozen", "--no-default-groups", "--no-emit-local"]
    command += ["--no-hashes", "--no-header", "--no-annotate", *options]
    return tools.run(command, root, "uv.lock cannot be read.").splitlines()


def _workspace(root: Path) -> Iterator[Path]:
    """A member of a uv workspace shares the lock file at the workspace's top."""
    for folder in root.parents:
        path = folder / "pyproject.toml"
        if path.is_file() and b"tool.uv.workspace" in path.read_bytes():
            yield folder


def _from_toml(path: Path) -> Iterator[str]:
    lock = reading.toml(path)
    packages = lock.get("package", lock.get("packages", []))
    versions = Counter(name for name, _ in {(one["name"], one.get("version")) for one in packages})
    for one in packages:
        marker = one.get("marker", one.get("markers"))
        if "version" not in one:
            continue
        if versions[one["name"]] == 1:
            yield f"{one['name']}=={one['version']}"
        elif isinstance(marker, str):  # it is locked at one version for each kind of machine
            yield f"{one['name']}=={one['version']}; {marker}"
