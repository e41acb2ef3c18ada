"""Creating the template's resources on moto. Each service is slow, so is made at first use."""

import json
from collections.abc import Callable
from typing import Any

from erelong.aws.clients import client
from erelong.local.template import ACCOUNT, Template


def _queues(template: Template, sqs: Any) -> None:
    queues = template.of_type("AWS::SQS::Queue")
    for name in sorted(queues, key=lambda name: "RedrivePolicy" in queues[name]):
        attributes = {
            key: json.dumps(value) if isinstance(value, dict | bool) else str(value)
            for key, value in queues[name].items()
            if key not in ("QueueName", "Tags")
        }
        sqs.create_queue(QueueName=template.attribute(name, "QueueName"), Attributes=attributes)


def _tables(template: Template, dynamodb: Any) -> None:
    keys = ("AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes", "BillingMode")
    for name, table in template.of_type("AWS::DynamoDB::Table").items():
        physical = template.attribute(name)
        dynamodb.create_table(TableName=physical, **{k: table[k] for k in keys if k in table})
        if ttl := table.get("TimeToLiveSpecification"):
            dynamodb.update_time_to_live(TableName=physical, TimeToLiveSpecification=ttl)


def _buckets(template: Template, s3: Any) -> None:
    for name in template.of_type("AWS::S3::Bucket"):
        s3.create_bucket(Bucket=template.attribute(name))


def _topics(template: Template, sns: Any) -> None:
    for name in template.of_type("AWS::SNS::Topic"):
        sns.create_topic(Name=template.attribute(name, "TopicName"))


def _state_machines(template: Template, states: Any) -> None:
    for name, machine in template.of_type("AWS::Serverless::StateMachine").items():
        states.create_state_machine(
            name=template.attribute(name, "Name"),
            definition=json.dumps(machine.get("Definition", {})),
            roleArn=machine.get("Role", f"arn:aws:iam::{ACCOUNT}:role/{name}"),
        )


def _parameters(template: Template, ssm: Any) -> None:
    for parameter in template.of_type("AWS::SSM::Parameter").values():
        ssm.put_parameter(**{key: parameter[key] for key in ("Name", "Type", "Value")})


def _senders(template: Template, ses: Any) -> None:
    """Verify the stack's mail sender, which on AWS the user does by hand."""
    if "MailSender" in template.source["Parameters"] and (
        sender := template.attribute("MailSender")
    ):
        ses.verify_email_identity(EmailAddress=sender)


_CREATORS: dict[str, Callable[[Template, Any], None]] = {
    "sqs": _queues,
    "dynamodb": _tables,
    "s3": _buckets,
    "sns": _topics,
    "stepfunctions": _state_machines,
    "ssm": _parameters,
    "ses": _senders,
}


class Resources:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._pending = dict(_CREATORS)

    def exist(self, service: str) -> bool:
        return service not in self._pending

    def create(self, service: str) -> None:
        if creator := self._pending.pop(service, None):
            creator(self._template, client(service))

    def create_all(self) -> None:
        for service in _CREATORS:
            self.create(service)
