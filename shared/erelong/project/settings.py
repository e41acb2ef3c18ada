"""What `[tool.erelong]` may hold. A type's description completes the words "must be"."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct


def _like(pattern: str, description: str) -> Meta:
    return Meta(pattern=rf"\A(?:{pattern})\Z", description=description)


def _between(low: int, high: int, unit: str = "") -> Meta:
    return Meta(ge=low, le=high, description=f"a whole number{unit} from {low} to {high}")


_EMAIL = r'[^\s",<>@\\:]+@[^\s",<>@\\]+'
_SECRET = r"arn:[\w-]+:(secretsmanager:[\w-]+:\d{12}:secret:|ssm:[\w-]+:\d{12}:parameter/)"

Module = Annotated[
    str, _like(r"[^\W\d]\w*(\.[^\W\d]\w*)*", 'a name as it is imported, such as "acme.jobs"')
]
Name = Annotated[str, _like("[A-Za-z0-9_-]{1,60}", "1 to 60 letters, digits, - or _")]
StackName = Annotated[
    str, _like("[A-Za-z][A-Za-z0-9-]{0,54}", "up to 55 letters, digits or -, with a letter first")
]
StageName = Annotated[
    str,
    _like(
        r"(?!default\Z)[A-Za-z0-9-]{1,40}",
        '1 to 40 letters, digits or - ("default" stands for the main settings)',
    ),
]
Region = Annotated[str, _like(r"[a-z]+(-[a-z]+)+-\d+", 'a region, such as "eu-west-1"')]
Variable = Annotated[
    str, _like("[A-Za-z][A-Za-z0-9_]+", "two or more letters, digits or _, with a letter first")
]
Value = Annotated[str | bool | int | float, Meta(description="text, a number, true or false")]
Secret = Annotated[
    str,
    _like(
        rf"{_SECRET}[\w/+=.@!-]+(#.+)?", "the ARN of a Secrets Manager secret or an SSM parameter"
    ),
]
Email = Annotated[str, _like(_EMAIL, 'one bare address, such as "shop@example.com"')]
Alert = Annotated[
    str, _like(rf"none|chat|https://\S+|{_EMAIL}", 'an address, an https URL, "chat" or "none"')
]
Action = Annotated[str, _like(r"\*|[\w-]+:[\w*?]+", 'an IAM action, such as "s3:GetObject"')]
Resource = Annotated[  # IAM fills in ${aws:username}, and nothing would fill in ${AWS::Region}
    str, _like(r"\*|(?!.*\$\{AWS::)arn:((.*?:){4}.+|.*\*)", 'an ARN written out in full, or "*"')
]
Policy = Annotated[str, _like(r"arn:[\w-]+:iam::\w+:policy/\S+", "a managed policy's ARN")]
Subnet = Annotated[str, _like(r"subnet-\w+", 'a subnet\'s id, such as "subnet-0a1b2c3d"')]
Group = Annotated[str, _like(r"sg-\w+", 'a security group\'s id, such as "sg-0a1b2c3d"')]
JobName = Annotated[str, _like(r'[^\s<>"\\]{1,200}', "a job's name")]
Bus = Annotated[str, _like(r"[\w./:-]+", "an event bus's name or ARN")]
Text = Annotated[str, Meta(min_length=1, description="text that is not empty")]
Flag = Annotated[bool, Meta(description="true or false")]
Memory = Annotated[int, _between(256, 10_240, " of megabytes")]
Timeout = Annotated[int, _between(15, 1800, " of seconds")]
JobsAtOnce = Annotated[int, _between(1, 10)]
Concurrency = Annotated[int, _between(2, 1000)]
Days = Annotated[int, _between(1, 3653, " of days")]
Architecture = Annotated[Literal["arm64", "x86_64"], Meta(description='"arm64" or "x86_64"')]
Pattern = Annotated[Any, Meta(description="an event pattern")]


class Queue(Struct, frozen=True):
    memory: Memory | None = None
    timeout: Timeout | None = None
    jobs_at_once: JobsAtOnce | None = None
    concurrency: Concurrency | None = None  # the most invocations at once
    worker_only: Flag = False


class Right(Struct, frozen=True):
    actions: list[Action]
    resources: list[Resource]


class Vpc(Struct, frozen=True):
    subnets: list[Subnet]
    security_groups: list[Group]


class Trigger(Struct, frozen=True):
    job: JobName
    pattern: Pattern
    queue: Name | None = None
    bus: Bus = "default"
    enabled: Flag = True


class Settings(Struct, frozen=True):
    """What is None is left as the template has it."""

    jobs: list[Module] | None = None
    django: Module | None = None
    source: Text | None = None
    include: list[Text] = []
    exclude: list[Text] = []
    stack: StackName | None = None
    region: Region | None = None
    env: dict[Variable, Value] = {}
    secrets: dict[Variable, Secret] = {}
    rights: list[Right] = []
    policies: list[Policy] = []
    vpc: Vpc | None = None
    architecture: Architecture | None = None
    memory: Memory | None = None
    timeout: Timeout | None = None
    jobs_at_once: JobsAtOnce | None = None
    queues: dict[Name, Queue] = {}
    triggers: dict[Name, Trigger] = {}
    alerts: list[Alert] = []
    mail_sender: Email | None = None
    recurring: Flag | None = None
    retention_days: Days | None = None
    log_retention_days: Days | None = None
    parameters: dict[Text, Value] = {}


def as_text(value: object) -> str:
    """A setting's value as an environment variable or a parameter holds it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
