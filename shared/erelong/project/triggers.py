"""Triggers: EventBridge rules that send each matching event to a queue, as a job's message."""

import json

from erelong.model.errors import suggest
from erelong.model.messages import CLASS_QUEUE
from erelong.project import documents, queues
from erelong.project.app import Project
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import Trigger

# The whole event, as JSON. EventBridge does not escape a single value that it picks out of one.
WHOLE_EVENT = "<aws.events.event.json>"

_POLICY = "TriggersPolicy"
_RULES = "arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/"
_EVENT_KEYS = ("version", "id", "detail-type", "source", "account", "time", "region", "resources")
_TESTS = (
    *("prefix", "suffix", "wildcard", "equals-ignore-case"),
    *("anything-but", "numeric", "exists", "cidr"),
)
_LONGEST_NAME = 64
_LONGEST_PATTERN = 2048


def apply(document: Document, project: Project) -> None:
    known, targets = queues.logical_ids(document), set()
    for name, trigger in project.settings.triggers.items():
        key, queue = f"{TABLE}.triggers.{name}", trigger.queue or "default"
        if queue not in known:
            raise InvalidSetting(
                f"{key}.queue: there is no queue {queue!r}.{suggest(queue, known)}"
            )
        if len(f"{project.stack}_{name}") > _LONGEST_NAME:
            raise InvalidSetting(
                f"{key} and the stack's name can have {_LONGEST_NAME - 1} characters together."
            )
        rule = _rule(name, trigger, _pattern(trigger.pattern, f"{key}.pattern"), known[queue])
        if trigger.enabled:
            documents.add(document, f"{documents.logical_id(name)}Trigger", rule)
            targets.add(known[queue])
    for queue_id in sorted(targets | {"DeadLetterQueue"}) if targets else ():
        documents.add(document, queue_id + _POLICY, _policy(queue_id))


def _rule(name: str, trigger: Trigger, pattern: Document, queue_id: str) -> Document:
    routing = "" if trigger.queue else f'"{CLASS_QUEUE}": true, '
    message = f'{{"job": {json.dumps(trigger.job)}, {routing}"data": {WHOLE_EVENT}}}'
    target = {
        "Id": "job",
        "Arn": {"Fn::GetAtt": [queue_id, "Arn"]},
        "InputTransformer": {"InputTemplate": message},
        # An event that cannot be delivered becomes a dead job, with an alert.
        "DeadLetterConfig": {"Arn": {"Fn::GetAtt": ["DeadLetterQueue", "Arn"]}},
    }
    return {
        "Type": "AWS::Events::Rule",
        "DependsOn": [queue_id + _POLICY, "DeadLetterQueue" + _POLICY],
        "Properties": {
            "Name": {"Fn::Sub": f"${{AWS::StackName}}_{name}"},
            "EventBusName": trigger.bus,
            "EventPattern": pattern,
            "Targets": [target],
        },
    }


def _policy(queue_id: str) -> Document:
    """It knows the rules by name, so that it can exist before their first event."""
    rules = [{"Fn::Sub": f"{_RULES}{bus}${{AWS::StackName}}_*"} for bus in ("", "*/")]
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": {"Fn::GetAtt": [queue_id, "Arn"]},
        "Condition": {"ArnLike": {"aws:SourceArn": rules}},
    }
    return {
        "Type": "AWS::SQS::QueuePolicy",
        "Properties": {
            "Queues": [{"Ref": queue_id}],
            "PolicyDocument": {"Version": "2012-10-17", "Statement": [statement]},
        },
    }


def _pattern(given: object, key: str) -> Document:
    """A table, or the JSON that AWS's console shows."""
    try:
        pattern = json.loads(given if isinstance(given, str) else json.dumps(given))
    except (ValueError, TypeError) as error:
        raise InvalidSetting(f"{key} is not JSON: {error}.") from None
    if not isinstance(pattern, dict):
        raise InvalidSetting(f'{key} must be a table, such as {{ source = ["aws.s3"] }}.')
    for name in pattern.keys() - {*_EVENT_KEYS, "detail", "replay-name", "$or"}:
        hint = suggest(name, [*_EVENT_KEYS, "detail"]) or " Its own fields go under detail."
        raise InvalidSetting(f"{key}.{name} is not a part of any event.{hint}")
    if len(json.dumps(pattern, separators=(",", ":"))) > _LONGEST_PATTERN:
        raise InvalidSetting(f"{key} is over EventBridge's {_LONGEST_PATTERN:,} characters.")
    _check_values(pattern, key)
    return pattern


def _check_values(node: object, key: str) -> None:
    if not node or not isinstance(node, dict | list):
        raise InvalidSetting(f'{key} must be a list of the values to match, such as ["a", "b"].')
    for name, value in node.items() if isinstance(node, dict) else ():
        for one in value if name == "$or" and isinstance(value, list) and value else [value]:
            _check_values(one, f"{key}.{name}")
    for value in node if isinstance(node, list) else ():
        if isinstance(value, list) or (isinstance(value, dict) and len(value) != 1):
            raise InvalidSetting(f'{key} must list values, or tests such as {{ prefix = "a" }}.')
        for name in value.keys() - set(_TESTS) if isinstance(value, dict) else ():
            hint = suggest(name, _TESTS) or f" The tests are {', '.join(_TESTS)}."
            raise InvalidSetting(f"{key}: EventBridge has no test named {name}.{hint}")
