"""Handing a build to `sam deploy`."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from erelong.deploy import tools
from erelong.model.errors import ErelongError
from erelong.project import documents, synth
from erelong.project.app import Project
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting

# SAM's options that would make the stack differ from its settings, and what to use instead.
_REPLACED = {
    "--config-env": "--stage",
    "--parameter-overrides": f"{TABLE}.parameters",
    "--stack-name": f"{TABLE}.stack",
    **dict.fromkeys(("--guided", "-g"), TABLE),
    **dict.fromkeys(("--template-file", "--template", "-t"), "the project's own template.yaml"),
}


def check(project: Project, document: Document, extra: Sequence[str]) -> None:
    """What must hold before anything is built."""
    for option in _REPLACED.keys() & _options(extra):
        raise InvalidSetting(f"Use {_REPLACED[option]} in place of {option}.")
    if not project.settings.alerts and not synth.parameter_values(document)["AlertEmail"]:
        raise InvalidSetting(
            f"Nobody would be told when a job dies. In pyproject.toml, set {TABLE}.alerts to an "
            'address, as in alerts = "ops@example.com". To deploy with no alerts, set it to "none".'
        )


def deploy(stack: str, template: Path, extra: Sequence[str], *, confirm: bool) -> None:
    command = [*tools.sam(), "deploy", "--template-file", template, "--stack-name", stack]
    command += ["--capabilities", "CAPABILITY_IAM", "--no-fail-on-empty-changeset"]
    if confirm and sys.stdin.isatty():
        command.append("--confirm-changeset")
    if "--s3-bucket" not in _options(extra):
        command.append("--resolve-s3")
    if region := os.environ.get("AWS_REGION"):
        command += ["--region", region]
    # Every parameter is given, since SAM keeps the last deploy's value for one that is left out.
    values = synth.parameter_values(documents.load(template))
    quoted = {name: value.replace('"', r"\"") for name, value in values.items()}
    command += ["--parameter-overrides", *(f'{name}="{text}"' for name, text in quoted.items())]
    # In the build's folder, SAM finds no samconfig.toml that is meant for another stack.
    environment = {"SAM_CLI_TELEMETRY": "0", **os.environ}
    if subprocess.run([*command, *extra], cwd=template.parent, env=environment).returncode:
        raise ErelongError(f"SAM could not deploy {stack}. Its reason is above.")


def _options(arguments: Sequence[str]) -> set[str]:
    return {argument.partition("=")[0] for argument in arguments}
