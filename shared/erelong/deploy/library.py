"""The layer: the application's dependencies and Erelong's, resolved together, and Erelong."""

import importlib.metadata
import re
import shutil
import tempfile
from pathlib import Path

import erelong
from erelong.deploy import indexes, requirements, tools
from erelong.model.errors import ErelongError
from erelong.project.app import Project
from erelong.util.paths import packaged_project

# Lambda's Python 3.13 runs on Amazon Linux 2023, which has glibc 2.34.
_PLATFORMS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}
_TOOLS = ("_project", "cli", "dashboard", "deploy", "dev", "local", "scaffold", "testing")


def install(project: Project, architecture: str, python: str, target: Path) -> None:
    common = ["--python", python, "--python-platform", _PLATFORMS[architecture]]
    common += ["--quiet", *indexes.options(project)]
    failure = f"The dependencies cannot be installed for Lambda's Linux on {architecture}."
    with tempfile.TemporaryDirectory() as scratch:

        def file(name: str, lines: list[str]) -> Path:
            (path := Path(scratch, name)).write_text("\n".join(lines), "utf-8")
            return path

        # uv keeps what its output file already has, wherever the application allows that. So
        # Erelong's own dependencies stay at the versions that it is tested with.
        tested = (packaged_project() / "shared/requirements.txt").read_text("utf-8")
        resolved = file("resolved.txt", tested.splitlines())
        other = requirements.from_poetry(project) + requirements.from_pipenv(project)
        more = file("more.txt", requirements.own(project) + requirements.from_uv(project) + other)
        inputs: list[str | Path] = [*requirements.declared(project), more]
        locked = requirements.locked(project)
        inputs += ["--constraints", file("locked.txt", locked)]
        # A locked commit replaces the branch that is declared, which may have moved on.
        inputs += ["--overrides", file("commits.txt", [one for one in locked if "@ git+" in one])]
        # A package named erelong on an index may be a stranger's.
        inputs += ["--excludes", file("excluded.txt", ["erelong"])]
        inputs += ["--emit-index-url", "--emit-find-links", "--output-file", resolved]
        tools.run([*tools.uv(), "pip", "compile", *common, *inputs], project.root, failure)
        # An editable package would leave only a pointer to this machine's disk.
        file(resolved.name, [line.removeprefix("-e ") for line in resolved.read_text().split("\n")])
        options = ["--no-deps", "--link-mode", "copy", "--target", str(target), "-r", str(resolved)]
        tools.run([*tools.uv(), "pip", "install", *common, *options], project.root, failure)
    _check_native(target)
    _add_erelong(target)
    shutil.rmtree(target / "bin", ignore_errors=True)
    (target / ".lock").unlink(missing_ok=True)


def describe(name: str, version: str, target: Path) -> None:
    """What `importlib.metadata.version` needs, for a package that is copied and not installed."""
    folder = target / f"{re.sub('[-_.]+', '_', name).lower()}-{version}.dist-info"
    folder.mkdir(exist_ok=True)
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    (folder / "METADATA").write_text(text, "utf-8")


def _add_erelong(target: Path) -> None:
    """The copy that is running, so the stack has the release that was installed."""
    package = target / "erelong"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(erelong.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in _TOOLS:
        shutil.rmtree(package / name, ignore_errors=True)
    describe("erelong", importlib.metadata.version("erelong"), target)


def _check_native(target: Path) -> None:
    """What was compiled here is linked to this machine's libraries, which Lambda lacks."""
    for found in importlib.metadata.distributions(path=[str(target)]):
        if not re.search(r"(?m)^Tag: .*(-any|manylinux.*)$", found.read_text("WHEEL") or ""):
            raise ErelongError(
                f"{found.name} {found.version} has native code, and no manylinux wheel for Lambda. "
                "Depend on a release or a variant that has one, as psycopg2-binary is to psycopg2."
            )
