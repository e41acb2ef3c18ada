"""The environment variables that settings give the functions, a worker and the local stack."""

import os
from typing import Any

from erelong.aws import secrets
from erelong.project.app import Project
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import as_text
from erelong.util.text import to_json

_SET_BY_LAMBDA = {
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_EXECUTION_ENV",
    "AWS_LAMBDA_FUNCTION_MEMORY_SIZE",
    "AWS_LAMBDA_FUNCTION_NAME",
    "AWS_LAMBDA_FUNCTION_VERSION",
    "AWS_LAMBDA_INITIALIZATION_TYPE",
    "AWS_LAMBDA_LOG_GROUP_NAME",
    "AWS_LAMBDA_LOG_STREAM_NAME",
    "AWS_LAMBDA_RUNTIME_API",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "LAMBDA_RUNTIME_DIR",
    "LAMBDA_TASK_ROOT",
}
_DJANGO = "DJANGO_SETTINGS_MODULE"
_ROOM = 3000  # bytes: Lambda takes 4 KB in all, and the template's own variables need the rest


def variables(project: Project) -> dict[str, str]:
    """The plain variables, and the one that lists the secrets to load."""
    settings = project.settings
    found = {name: as_text(value) for name, value in settings.env.items()}
    if settings.django:
        found[_DJANGO] = settings.django
    if settings.secrets:
        found[secrets.VARIABLE] = to_json(settings.secrets)
    return found


def on_this_machine(project: Project, *, local: bool) -> dict[str, str]:
    """What a process here should have. A variable that is set already keeps its value.

    A local stack cannot read real secrets, so each is a placeholder.
    """
    placeholders = {name: f"local-{name}" for name in project.settings.secrets if local}
    wanted = variables(project) | placeholders
    return {name: os.environ.get(name, value) for name, value in wanted.items()}


def apply(document: dict[str, Any], project: Project) -> None:
    shared = document["Globals"]["Function"]["Environment"]["Variables"]
    taken = {name for name in shared if name.startswith("ERELONG_")} | {secrets.VARIABLE}
    settings = project.settings
    for key, names in (("env", settings.env), ("secrets", settings.secrets)):
        for name in names:
            if name in _SET_BY_LAMBDA or name in taken:
                owner = "Erelong" if name in taken else "Lambda"
                raise InvalidSetting(f"{TABLE}.{key}.{name} cannot be set, since {owner} sets it.")
    for name in settings.env.keys() & settings.secrets.keys():
        raise InvalidSetting(f"{name} is in both {TABLE}.env and {TABLE}.secrets. Keep one.")
    if settings.django and settings.env.get(_DJANGO, settings.django) != settings.django:
        raise InvalidSetting(f"{TABLE}.env.{_DJANGO} differs from {TABLE}.django. Set only django.")
    for name, value in settings.env.items():
        # CloudFormation would replace the first, and no process can hold the second.
        for text in ("{{resolve:", "\0"):
            if text in as_text(value):
                raise InvalidSetting(f"{TABLE}.env.{name} cannot hold {text!r}. Use secrets.")
    added = variables(project)
    if (size := len(to_json(added).encode())) > _ROOM:
        raise InvalidSetting(
            f"{TABLE}.env and the ARNs in {TABLE}.secrets take {size:,} bytes, and Lambda has room "
            f"for {_ROOM:,}. Move a long value into a secret, or into a file beside your code."
        )
    shared.update(added)
    for name in settings.secrets:  # a variable that is set would keep its secret from being loaded
        shared.pop(name, None)
