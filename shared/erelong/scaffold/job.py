"""`erelong generate job`: a job's file, and a test of it that passes."""

import ast
import keyword
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from erelong.job import Job
from erelong.model import checks
from erelong.model.errors import ErelongError, quoted, suggest
from erelong.project.app import Project, find

_WORDS = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z\d]+")
_NAME = re.compile(r"[A-Za-z][A-Za-z\d_-]{0,59}")
_WIDTH = 88  # ruff's and black's default


class Kind(NamedTuple):
    annotation: str
    example: str
    module: str = ""


_KINDS = {
    "str": Kind("str", '"text"'),
    "int": Kind("int", "1"),
    "float": Kind("float", "1.5"),
    "bool": Kind("bool", "True"),
    "bytes": Kind("bytes", 'b"data"'),
    "date": Kind("date", "date(2030, 1, 31)", "datetime"),
    "datetime": Kind("datetime", "datetime(2030, 1, 31, tzinfo=UTC)", "datetime"),
    "timedelta": Kind("timedelta", "timedelta(days=1)", "datetime"),
    "decimal": Kind("Decimal", 'Decimal("1.50")', "decimal"),
    "uuid": Kind("UUID", "UUID(int=1)", "uuid"),
}
_RAILS = {"string": "str", "text": "str", "integer": "int", "boolean": "bool"}


class Field(NamedTuple):
    name: str
    annotation: str
    example: str
    kind: Kind


def create(here: Path, name: str, fields: Sequence[str], queue: str | None) -> list[Path]:
    """Returns the files written. If anything is refused, none is."""
    if not _NAME.fullmatch(name):
        raise ErelongError(
            f"{quoted(name)} cannot name a job. Use up to 60 letters, digits and _, and start "
            "with a letter, as in guests_cleanup."
        )
    words = _WORDS.findall(name.lower() if name.isupper() else name)
    module, cls = "_".join(words).lower(), "".join(word[0].upper() + word[1:] for word in words)
    taken = ("Job", "UTC", *(kind.annotation for kind in _KINDS.values()))
    if keyword.iskeyword(module) or keyword.iskeyword(cls) or cls in taken:
        raise ErelongError(f"{name!r} has a meaning of its own in Python. Choose another name.")
    parsed = _fields(fields)
    project = find(here)
    root, (package, package_name) = project.root, _package(project)
    sources = {
        package / f"{module}.py": _job(cls, parsed, None if queue is None else checks.queue(queue)),
        root / "tests" / f"test_{module}.py": _test(package_name, module, cls, parsed),
    }
    for path in (*sources, package / module):
        if path.exists():
            raise ErelongError(f"{path.relative_to(root)} exists. Choose another name.")
    for path in package.rglob("*.py"):
        if re.search(rf"^class {cls}\b".encode(), path.read_bytes(), re.MULTILINE):
            raise ErelongError(f"{path.relative_to(root)} has a {cls}. Choose another name.")
    if not package.exists():
        sources = {package / "__init__.py": "", **sources}
    for path, source in sources.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    return list(sources)


def _package(project: Project) -> tuple[Path, str]:
    """The first job package: its folder, which may not exist yet, and its name."""
    if not project.configured:
        if not (folder := project.root / "functions" / "jobs").is_dir():
            raise ErelongError(
                "There is no functions/jobs here, and no settings. Run this in your project's "
                "folder, or start with `erelong init`."
            )
        return folder, "jobs"
    apps = sorted(project.source.glob("*/apps.py")) if project.settings.django else []
    for name in (*project.jobs, *(f"{path.parent.name}.jobs" for path in apps)):
        if not (folder := project.source.joinpath(*name.split("."))).with_suffix(".py").exists():
            return folder, name
    raise ErelongError(
        "A new job's file needs a package to go in. Add the name of one to tool.erelong.jobs in "
        "pyproject.toml. It need not exist yet."
    )


def _fields(given: Sequence[str]) -> list[Field]:
    fields: dict[str, Field] = {}
    for name, _, written in (text.partition(":") for text in given):
        if not (name.isascii() and name.isidentifier()) or name.startswith("_"):
            raise ErelongError(f"{quoted(name)} cannot name a field. Write one as user_id:int.")
        if keyword.iskeyword(name) or name == "self" or hasattr(Job, name) or name in fields:
            raise ErelongError(f"The name {name!r} is taken. Give the field another.")
        spelt = written.strip().lower() or "str"
        listed = re.fullmatch(r"list\[(.*)\]", spelt)
        item = listed[1] if listed else spelt
        if (kind := _KINDS.get(_RAILS.get(item, item))) is None:
            raise ErelongError(
                f"{name} cannot be generated as {quoted(written)}.{suggest(item, _KINDS)} Use "
                f"{', '.join(_KINDS)} or list[...] of one, and change it in the file afterwards."
            )
        forms = ("list[{}]", "[{}]") if listed else ("{}", "{}")
        annotation, example = forms[0].format(kind.annotation), forms[1].format(kind.example)
        fields[name] = Field(name, annotation, example, kind)
    return list(fields.values())


def _job(cls: str, fields: list[Field], queue: str | None) -> str:
    options = f', queue="{queue}"' if queue else ""
    lines = [f"    {field.name}: {field.annotation}\n" for field in fields]
    return (
        f"{_imports(fields, 'annotation')}from erelong import Job\n\n\n"
        f"class {cls}(Job{options}):\n{_paragraph(lines)}"
        "    def perform(self) -> None:\n"
        '        """Do the work here. If it raises, the job is tried again later."""\n'
    )


def _test(package: str, module: str, cls: str, fields: list[Field]) -> str:
    arguments = [f"{field.name}={field.example}" for field in fields]
    made = f"    job = {cls}({', '.join(arguments)})"
    if len(made) > _WIDTH:
        made = (
            "\n        ".join([f"    job = {cls}(", *(f"{one}," for one in arguments)]) + "\n    )"
        )
    return f"""\
{_imports(fields, "example")}from {package}.{module} import {cls}


def test_{module}_is_enqueued_and_performed(jobs):
{made}

    handle = job.enqueue()
    jobs.assert_enqueued(job)

    jobs.perform_enqueued()
    assert handle.status().state == "succeeded"
"""


def _imports(fields: list[Field], part: str) -> str:
    """The standard library's names that this part of the fields uses."""
    needed: dict[str, set[str]] = {}
    for kind in (field.kind for field in fields if field.kind.module):
        nodes = ast.walk(ast.parse(getattr(kind, part)))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        needed.setdefault(kind.module, set()).update(names)
    lines = [f"from {key} import {', '.join(sorted(needed[key]))}\n" for key in sorted(needed)]
    return _paragraph(lines)


def _paragraph(lines: list[str]) -> str:
    return "".join([*lines, "\n"]) if lines else ""
