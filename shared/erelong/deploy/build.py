"""`erelong build`: a folder with the template, the application and the layer, ready for SAM."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from erelong.deploy import library, source, tools
from erelong.model.bounds import MIB
from erelong.model.errors import ErelongError
from erelong.project import documents, synth
from erelong.project.app import Project, has_module
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting

LARGEST = 250 * MIB  # Lambda's limit for a function with its layers, unzipped

_FOLDER = ".erelong"
_PATHS = ("CodeUri", "ContentUri", "DefinitionUri", "Location", "TemplateURL")


class Built(NamedTuple):
    template: Path
    sizes: dict[str, int]  # the bytes of each top-level package

    def summary(self) -> str:
        largest = sorted(self.sizes, key=self.sizes.__getitem__, reverse=True)[:5]
        listed = ", ".join(f"{name} {self.sizes[name] / MIB:.0f} MB" for name in largest)
        total = sum(self.sizes.values()) / MIB
        return f"{total:.0f} MB of Lambda's {LARGEST // MIB} MB. The largest parts are {listed}."


def build(project: Project) -> Built:
    document = synth.template(project)
    _keep_paths(document, project)
    python, folder = tools.python(), project.root / _FOLDER / "build"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder.parent / ".gitignore").write_text("*\n")
    app, layer = folder / synth.APP, folder / synth.LIBRARY / "python"
    source.copy(project, app)
    _check_triggers(project, app)
    library.install(project, synth.architecture(document), python, layer)
    for name in filter(None, (*project.jobs, project.settings.django)):
        if not (has_module(app, name) or has_module(layer, name)):
            raise InvalidSetting(
                f"{TABLE} names {name}, which is not in {project.source} or in a dependency. "
                "Correct the name, set source, or write a first job with `erelong generate job`."
            )
    _compile(python, app, "/var/task", strict=True)
    _compile(python, layer, "/opt/python", strict=False)
    built = Built(folder / "template.yaml", _sizes(app, layer))
    if sum(built.sizes.values()) > LARGEST:
        raise ErelongError(
            f"The build is too big: {built.summary()} Drop a dependency, list files in "
            f"{TABLE}.exclude, or run the jobs that need them on a worker_only queue."
        )
    built.template.write_text(documents.dump(document), "utf-8")  # last, so it marks a whole build
    return built


def _check_triggers(project: Project, app: Path) -> None:
    """A build imports nothing, so it can tell only that a job's name is nowhere in the code."""
    if not all(has_module(app, name) for name in project.jobs):  # some jobs are a dependency's
        return
    for name, trigger in project.settings.triggers.items():
        word = re.compile(rf"\b{re.escape(trigger.job.rpartition('.')[2])}\b".encode())
        if not any(word.search(path.read_bytes()) for path in app.rglob("*.py")):
            raise InvalidSetting(
                f"{TABLE}.triggers.{name}.job: nothing in {project.source} is named {trigger.job}."
            )


def _keep_paths(document: Document, project: Project) -> None:
    """The files that a project's own resources name are two folders up from the built template."""
    for name, resource in document["Resources"].items():
        properties = resource.get("Properties", {}) if name != "Library" else {}
        for key in _PATHS:
            if not isinstance(path := properties.get(key), str) or "://" in path:
                continue
            if (folder := project.root / path).resolve() == project.source.resolve():
                properties[key] = synth.APP
            elif "Metadata" in resource or (folder / "requirements.txt").exists():
                raise ErelongError(
                    f"{name} in template.yaml needs a build of its own. Move it to another "
                    "stack, or deploy this one with `sam build` and `sam deploy`."
                )
            else:
                properties[key] = Path("../..", path).as_posix()


def _compile(python: str, folder: Path, on_lambda: str, *, strict: bool) -> None:
    """Lambda's code is read-only, so a module without a .pyc is compiled on every cold start."""
    options = ["-q", "-f", "-j", "0", "--invalidation-mode", "unchecked-hash"]
    command: list[str | Path] = [python, "-I", "-m", "compileall", *options]
    command += ["-s", folder, "-p", on_lambda, folder]
    try:
        tools.run(command, folder, f"Fix this for Python 3.13, or list it in {TABLE}.exclude:")
    except ErelongError:
        if strict:  # some libraries ship files that are not meant to be imported
            raise


def _sizes(*folders: Path) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                top = path.relative_to(folder).parts[0].removesuffix(".libs")
                sizes[top] = sizes.get(top, 0) + path.stat().st_size
    return sizes
