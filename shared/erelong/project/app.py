"""The project around the working directory: its folder, its settings and where its code is."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from erelong.model.errors import quoted, suggest
from erelong.project import reading
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import Settings
from erelong.util.paths import packaged_project

LOCAL_STAGE = "local"  # what `erelong dev` and `local_stack()` use, if the project has it
DJANGO_START = "erelong.django.start"

_SOURCES = ("functions", "src", ".")
_LONGEST_NAME = 40  # leaves room for "-staging" and the names of queues and functions


@dataclasses.dataclass(frozen=True)
class Project:
    root: Path
    pyproject: dict[str, Any] = dataclasses.field(default_factory=dict)
    stages: dict[str | None, Settings] = dataclasses.field(default_factory=dict)
    stage: str | None = None

    @property
    def configured(self) -> bool:
        """Whether it has `[tool.erelong]`. Without that, its template is used as it stands."""
        return bool(self.stages)

    @property
    def settings(self) -> Settings:
        return self.stages.get(self.stage, Settings())

    @property
    def name(self) -> str:
        poetry = self.pyproject.get("tool", {}).get("poetry", {})
        return str(self.pyproject.get("project", poetry).get("name", self.root.name))

    @property
    def stack(self) -> str:
        if self.settings.stack:
            return self.settings.stack
        return f"{self.at(None).stack}-{self.stage}" if self.stage else stack_name(self.name)

    @property
    def jobs(self) -> list[str]:
        """The application's own job packages."""
        if self.settings.jobs is not None:
            return self.settings.jobs
        default = "" if self.settings.django else "jobs"
        return str(self.settings.parameters.get("JobsPackage", default)).replace(",", " ").split()

    @property
    def imports(self) -> list[str]:
        """What a process imports to know every job."""
        return [DJANGO_START, *self.jobs] if self.settings.django else self.jobs

    @property
    def source(self) -> Path:
        """The folder that the application's modules are imported from."""
        if self.settings.source:
            if not (folder := self.root / self.settings.source).is_dir():
                raise InvalidSetting(f"{TABLE}.source names {folder}, which is not a folder.")
            return folder
        tops = [name.partition(".")[0] for name in (*self.jobs, self.settings.django) if name]
        folders = [self.root / name for name in _SOURCES]
        holding = (folder for folder in folders for top in tops if has_module(folder, top))
        # A src with no Python in it may be a front end's.
        return next(holding, self.root / "src" if has_module(self.root, "src") else self.root)

    @property
    def template(self) -> Path:
        own = self.root / "template.yaml"
        return own if _is_template(own) else packaged_project() / "template.yaml"

    def at(self, stage: str | None) -> "Project":
        if stage is not None and stage not in self.stages:
            if stage == "default":  # SAM's name for the main stage
                return self.at(None)
            hint = suggest(stage, filter(None, self.stages))
            raise InvalidSetting(f"{TABLE}.stages has no stage {quoted(stage)}.{hint}")
        return dataclasses.replace(self, stage=stage)

    def deployed_as(self, stack: str, stage: str | None) -> "Project":
        """The stage that has this stack, so that a worker does not take another's secrets."""
        if not (stack and self.configured):
            return self.at(stage)
        owners = [one for one in map(self.at, self.stages) if one.stack == stack]
        if stage is None:
            return owners[0] if owners else self
        if (chosen := self.at(stage)) not in owners and owners:
            raise InvalidSetting(f"The stack of the stage {stage} is {chosen.stack}, not {stack}.")
        return chosen

    def locally(self, stage: str | None = None) -> "Project":
        return self.at(LOCAL_STAGE if stage is None and LOCAL_STAGE in self.stages else stage)


def find(start: Path | None = None) -> Project:
    """The nearest folder, from `start` up, that has Erelong's settings or an Erelong template."""
    start = (start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        if (found := read(folder)).configured or _is_template(folder / "template.yaml"):
            return found
    return Project(start)


def read(folder: Path) -> Project:
    path = folder / "pyproject.toml"
    if not path.is_file() or b"erelong" not in path.read_bytes():
        return Project(folder)
    pyproject = reading.toml(path)
    table = pyproject.get("tool", {}).get("erelong")
    return Project(folder, pyproject, {} if table is None else reading.stages(table))


def required(stage: str | None = None) -> Project:
    if not (found := find()).configured:
        raise InvalidSetting(
            f"No pyproject.toml here or above has [{TABLE}]. "
            "Run `erelong init` in your project's folder."
        )
    return found.at(stage)


def has_module(folder: Path, name: str) -> bool:
    path = folder.joinpath(*name.split("."))
    return path.with_suffix(".py").is_file() or any(path.rglob("*.py"))


def stack_name(project_name: str) -> str:
    """CloudFormation takes letters, digits and hyphens, and a letter first."""
    name = "-".join(re.findall("[a-z0-9]+", project_name.lower()))
    return (name if name[:1].isalpha() else f"jobs-{name}")[:_LONGEST_NAME].rstrip("-")


def _is_template(path: Path) -> bool:
    """The application may have a SAM template of its own, which is not Erelong's."""
    return path.is_file() and b"ERELONG_SETTINGS" in path.read_bytes()
