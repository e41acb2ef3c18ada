"""The calls that only operators make."""

from typing import Any

import msgspec

from erelong.aws import queues
from erelong.aws.clients import call
from erelong.model.errors import ServiceError
from erelong.util.text import to_json


def queue_names(stack: str) -> list[str]:
    prefix = queues.full_name(stack, "")
    urls = call("sqs", "list_queues", QueueNamePrefix=prefix).get("QueueUrls", [])
    return [url.rpartition("/")[2].removeprefix(prefix) for url in urls]


def queue_attributes(stack: str, queue: str | None) -> dict[str, str]:
    url = queues.SqsQueues(stack).url(queue)
    answer = call("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=["All"])
    return dict(answer["Attributes"])


def mappings(queue_arn: str) -> list[dict[str, Any]]:
    """The event source mappings that read a queue."""
    answer = call("lambda", "list_event_source_mappings", EventSourceArn=queue_arn)
    return list(answer["EventSourceMappings"])


def switch(mapping: dict[str, Any], *, enabled: bool) -> bool:
    """Turn a mapping on or off. Returns False if Lambda is still applying an earlier change."""
    try:
        call("lambda", "update_event_source_mapping", UUID=mapping["UUID"], Enabled=enabled)
    except ServiceError as error:
        if error.code != "ResourceInUseException":
            raise
        return False
    return True


def function_variables(function: str) -> dict[str, str]:
    answer = call("lambda", "get_function_configuration", FunctionName=function)
    return dict(answer.get("Environment", {}).get("Variables", {}))


def concurrency_quota() -> int:
    """How many invocations the account may run at once, apart from those that it has reserved."""
    limits = call("lambda", "get_account_settings")["AccountLimit"]
    return int(limits.get("UnreservedConcurrentExecutions", limits["ConcurrentExecutions"]))


def mails_a_day() -> float:
    """SES's quota. It is -1 if there is no limit."""
    return float(call("ses", "get_send_quota")["Max24HourSend"])


def invoke_producer(stack: str, event: dict[str, Any]) -> dict[str, Any]:
    name = f"{stack}-producer"
    answer = call("lambda", "invoke", FunctionName=name, Payload=to_json(event).encode())
    reply: dict[str, Any] = msgspec.json.decode(answer["Payload"].read())
    if answer.get("FunctionError"):
        raise ServiceError(
            f"The function {name} failed: {reply.get('errorMessage')} "
            f"Its logs are in /erelong/{stack}/producer."
        )
    return reply


def identity() -> str:
    return str(call("sts", "get_caller_identity")["Arn"])


def timer_status(arn: str) -> str:
    return str(call("stepfunctions", "describe_state_machine", stateMachineArn=arn)["status"])


def subscribers(topic: str) -> tuple[int, int]:
    """How many of the topic's subscriptions are confirmed, and how many are pending."""
    found = call("sns", "list_subscriptions_by_topic", TopicArn=topic)["Subscriptions"]
    confirmed = sum(one["SubscriptionArn"].startswith("arn:") for one in found)
    return confirmed, len(found) - confirmed
