"""The template with a project's settings applied. It is deployed, and the local stack runs it."""

from pathlib import Path

from erelong.model.errors import NotConfigured, suggest
from erelong.project import documents, environment, queues, rights, triggers
from erelong.project.app import Project, has_module
from erelong.project.documents import Document
from erelong.project.parameters import value_of
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import as_text
from erelong.util.paths import packaged_project

# The built template's neighbours.
APP = "app"
LIBRARY = "library"

_FUNCTIONS = ("producer", "consumer", "failure", "scheduler")
_LONGEST_STACK_NAME = 55
_MOST_IN_A_VPC = {"subnets": 16, "security_groups": 5}


def template(project: Project, path: Path | None = None) -> Document:
    path = path or project.template
    document = documents.load(path)
    if not project.configured:
        return document
    if len(project.stack) > _LONGEST_STACK_NAME:
        raise InvalidSetting(
            f"The stack's name {project.stack} has over {_LONGEST_STACK_NAME} characters. "
            f"Set a shorter {TABLE}.stages.{project.stage}.stack."
        )
    try:
        _code(document, project, own=path.parent != packaged_project())
        _parameters(document, project)
        _alerts(document, project.settings.alerts)
        _retention(document, project.settings.retention_days)
        environment.apply(document, project)
        rights.apply(document, project.settings)
        queues.apply(document, project)
        triggers.apply(document, project)
    except KeyError as missing:
        raise NotConfigured(f"The settings need {missing}, which {path} does not have.") from None
    return document


def parameter_values(document: Document) -> dict[str, str]:
    return {name: as_text(one["Default"]) for name, one in document["Parameters"].items()}


def architecture(document: Document) -> str:
    return str(document["Globals"]["Function"].get("Architectures", ["x86_64"])[0])


def _code(document: Document, project: Project, *, own: bool) -> None:
    shared, layer = document["Globals"]["Function"], document["Resources"]["Library"]
    shared["CodeUri"] = APP
    shared["Architectures"] = [project.settings.architecture or architecture(document)]
    layer.pop("Metadata", None)
    layer["Properties"].update(ContentUri=LIBRARY, CompatibleArchitectures=[architecture(document)])
    for function in documents.of_type(document, "AWS::Serverless::Function").values():
        module = function["Properties"].get("Handler", "").removesuffix(".handler")
        if module in _FUNCTIONS and not (own and has_module(project.source, module)):
            function["Properties"]["Handler"] = f"erelong.handlers.entry.{module}"


def _parameters(document: Document, project: Project) -> None:
    """Each value becomes its parameter's default, so the template needs nothing beside it."""
    settings, declared = project.settings, document["Parameters"]
    vpc, recurring = settings.vpc, {True: "enabled", False: "disabled", None: None}
    named: dict[str, tuple[str, object]] = {
        "JobsPackage": ("jobs", ",".join(project.imports)),
        "FunctionTimeout": ("timeout", settings.timeout),
        "MemorySize": ("memory", settings.memory),
        "JobsAtOnce": ("jobs_at_once", settings.jobs_at_once),
        "RecurringJobs": ("recurring", recurring[settings.recurring]),
        "MailSender": ("mail_sender", settings.mail_sender),
        "SubnetIds": ("vpc.subnets", vpc and ",".join(vpc.subnets)),
        "SecurityGroupIds": ("vpc.security_groups", vpc and ",".join(vpc.security_groups)),
        "LogRetentionDays": ("log_retention_days", settings.log_retention_days),
    }
    given: dict[str, tuple[str, object]]
    given = {name: (f"parameters.{name}", value) for name, value in settings.parameters.items()}
    for name, (key, value) in named.items():
        if value is None:
            continue
        # Without `jobs`, the list of packages was made from the parameter.
        derived = key == "jobs" and settings.jobs is None
        if name in given and as_text(given[name][1]) != as_text(value) and not derived:
            raise InvalidSetting(
                f"{TABLE}.{key} and {TABLE}.parameters.{name} differ. Use {key} in every stage."
            )
        given[name] = (key, value)
    for key, most in _MOST_IN_A_VPC.items():
        if vpc and len(getattr(vpc, key)) > most:
            raise InvalidSetting(f"{TABLE}.vpc.{key} can have {most} at most, as Lambda does.")
    if settings.timeout and settings.timeout not in declared["FunctionTimeout"]["AllowedValues"]:
        declared["FunctionTimeout"]["AllowedValues"].append(settings.timeout)
        visibility = {"Visibility": queues.visibility(settings.timeout)}
        document["Mappings"]["Timeouts"][str(settings.timeout)] = visibility
    for name, (key, value) in given.items():
        if name not in declared:
            hint = suggest(name, declared)
            raise InvalidSetting(f"{TABLE}.{key}: the template has no parameter {name}.{hint}")
        try:
            value_of(f"{TABLE}.{key}", declared[name], as_text(value))
        except NotConfigured as error:
            raise InvalidSetting(error) from None
        declared[name]["Default"] = value if type(value) is int else as_text(value)
    for name, parameter in declared.items():
        if "Default" not in parameter:
            raise InvalidSetting(f"The template needs a value in {TABLE}.parameters.{name}.")


def _alerts(document: Document, channels: list[str]) -> None:
    """Each keeps one logical id. CloudFormation would unsubscribe one that moved to another."""
    if "none" in channels and len(channels) > 1:
        raise InvalidSetting(f'{TABLE}.alerts cannot have both "none" and a channel.')
    subscribed = {"none", "chat", document["Parameters"]["AlertEmail"]["Default"]}
    for endpoint in sorted(set(channels) - subscribed):
        protocol = "https" if endpoint.startswith("https://") else "email"
        properties = {"TopicArn": {"Ref": "Alerts"}, "Protocol": protocol, "Endpoint": endpoint}
        subscription = {"Type": "AWS::SNS::Subscription", "Properties": properties}
        documents.add(document, f"AlertsTo{documents.logical_id(endpoint)[-8:]}", subscription)


def _retention(document: Document, days: int | None) -> None:
    """It joins the JSON by which every program finds the stack, since any may finish a job."""
    if days:
        value = document["Resources"]["Settings"]["Properties"]["Value"]
        value["Fn::Sub"] = value["Fn::Sub"].replace("{", f'{{"retention_days": {days}, ', 1)
