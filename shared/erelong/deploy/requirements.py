"""What an application depends on, as it declares and locks it."""

import importlib.metadata
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from erelong.deploy import tools
from erelong.model.errors import ErelongError
from erelong.project import reading
from erelong.project.app import Project

_PIN = re.compile(r"(?m)^([A-Za-z0-9][\w.-]*)(?:\[.*?\])? *(== *[^\s;\\]+(?: *;[^\\#\n]+)?)")


def declared(project: Project) -> list[Path]:
    """The files that list the application's dependencies, in forms that uv reads."""
    root, table = project.root, project.pyproject.get("project", {})
    listed = table.get("dependencies") or "dependencies" in table.get("dynamic", ())
    poetry = project.pyproject.get("tool", {}).get("poetry", {}).get("dependencies")
    names = ["pyproject.toml"] if listed or poetry else ["requirements.txt", "setup.py"]
    found = [root / name for name in names if (root / name).is_file()][:1]
    if project.source != root and (beside := project.source / "requirements.txt").is_file():
        found.append(beside)
    if not found and (root / "requirements").is_dir() and project.source.name != "functions":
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


def from_pipenv(project: Project) -> list[str]:
    """A Pipfile's packages, which uv does not read."""
    if declared(project) or not (path := project.root / "Pipfile.lock").is_file():
        return []
    lines = []
    for name, one in json.loads(path.read_bytes())["default"].items():
        version = f" @ git+{one['git']}@{one['ref']}" if "git" in one else one.get("version", "")
        lines.append(" ; ".join(filter(None, [name + version, one.get("markers")])))
    return lines


def locked(project: Project, python: str) -> list[str]:
    """The versions that the project's lock file holds its dependencies to."""
    root = project.root
    if any((folder / "uv.lock").is_file() for folder in (root, *_workspace(root))):
        options = ["--frozen", "--no-hashes", "--no-emit-local", "--python", python]
        exported = tools.run([*tools.uv(), "export", *options], root, "uv.lock cannot be read.")
        return exported.splitlines()
    for name in ("poetry.lock", "pdm.lock", "pylock.toml"):
        if (root / name).is_file():
            return list(_from_toml(root / name))
    if (path := root / "requirements.txt").is_file() and path not in declared(project):
        return ["".join(pin) for pin in _PIN.findall(path.read_text("utf-8-sig", "replace"))]
    return []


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
