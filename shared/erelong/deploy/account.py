"""What a deploy asks of the AWS account before it builds."""

import dataclasses
from collections.abc import Iterator

import msgspec

from erelong.admin import capacity, storage
from erelong.aws import channels, cloudformation
from erelong.local.template import Template
from erelong.model.errors import ServiceError
from erelong.model.findings import Finding
from erelong.project.app import Project
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting


def check(project: Project, document: Document) -> Iterator[Finding]:
    if "chat" in project.settings.alerts and not channels.chats(project.stack):
        raise InvalidSetting(
            f'{TABLE}.alerts has "chat", and SSM has no URL under /erelong/{project.stack}/alerts/.'
            " Add one first, as Erelong's docs/alerts.md shows."
        )
    _check_name(project.stack)
    try:
        yield capacity.compare(_shares(Template(project.template, project.stack, {}, document)))
    except ServiceError as error:  # a role that may deploy need not be one that may read quotas
        yield Finding("concurrency", "warning", f"It could not be checked. {error}")


def keeping_alert_email(project: Project) -> Project:
    """An address that was deployed as `AlertEmail` stays there, so that it stays subscribed."""
    settings = project.settings
    for one in (cloudformation.describe(project.stack) or {}).get("Parameters", []):
        if one["ParameterKey"] == "AlertEmail" and one["ParameterValue"] in settings.alerts:
            parameters = {"AlertEmail": one["ParameterValue"], **settings.parameters}
            kept = msgspec.structs.replace(settings, parameters=parameters)
            return dataclasses.replace(project, stages={**project.stages, project.stage: kept})
    return project


def _check_name(stack: str) -> None:
    """Deploying over another stack would delete that stack's resources."""
    if (found := cloudformation.describe(stack)) and storage.is_foreign(found):
        raise InvalidSetting(
            f"The account has a stack named {stack} that is not Erelong's. "
            f"Choose another name in {TABLE}.stack."
        )


def _shares(template: Template) -> list[capacity.Share]:
    functions = template.of_type("AWS::Serverless::Function")
    variables = {
        template.attribute(name, form): function["Environment"]["Variables"]
        for name, function in functions.items()
        for form in ("Ref", "Arn")
    }
    mappings = template.of_type("AWS::Lambda::EventSourceMapping").values()
    return capacity.of_mappings(mappings, lambda function: variables.get(function, {}))
