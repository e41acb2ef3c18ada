"""EventBridge's part: events that match the template's rules are sent to the rules' queues."""

import json
import uuid
from typing import Any

from erelong.execution import registry
from erelong.local.gate import Call, Interceptor, Proceed
from erelong.local.template import ACCOUNT, REGION, Template
from erelong.model.errors import NotConfigured, suggest
from erelong.project.reading import TABLE
from erelong.project.settings import Trigger
from erelong.project.triggers import WHOLE_EVENT
from erelong.util import clock
from erelong.util.text import to_json

# The S3 calls that make an event, with its detail-type.
_FROM_S3 = {
    **dict.fromkeys(("PutObject", "CopyObject", "CompleteMultipartUpload"), "Object Created"),
    "DeleteObject": "Object Deleted",
}


class Triggers:
    def __init__(self, template: Template, gate: Interceptor) -> None:
        self._rules = list(template.of_type("AWS::Events::Rule").values())
        self._own_buckets = [template.attribute(one) for one in template.of_type("AWS::S3::Bucket")]
        self._gate = gate

    def middleware(self, call: Call, proceed: Proceed) -> Any:
        if not self._rules:
            return proceed()
        if (call.service, call.operation) == ("events", "PutEvents"):
            sent = [self._put_entry(entry) for entry in call.params["Entries"]]
            return {"FailedEntryCount": 0, "Entries": [{"EventId": one} for one in sent]}
        answer = proceed()
        watched = call.service == "s3" and call.params.get("Bucket") not in self._own_buckets
        if watched and call.operation in _FROM_S3:
            self.put(_s3_event(call), "default")
        return answer

    def put(self, given: dict[str, Any], bus: str) -> str:
        """Returns the event's id."""
        from moto.events.models import EventPattern
        from moto.sqs.models import sqs_backends

        event = {
            "version": "0",
            "id": str(uuid.uuid4()),
            "account": ACCOUNT,
            "region": REGION,
            "time": clock.rfc3339(clock.now()),
            "resources": [],
            "detail": {},
            **given,
        }
        for rule in self._rules:
            on_bus = _bus_name(rule.get("EventBusName", "default")) == _bus_name(bus)
            pattern = rule.get("EventPattern")
            if not (on_bus and pattern and EventPattern(None, pattern).matches_event(event)):  # type: ignore[arg-type]
                continue
            for target in rule.get("Targets", ()):
                if ":sqs:" in target["Arn"]:
                    form = target.get("InputTransformer", {}).get("InputTemplate", WHOLE_EVENT)
                    queue, body = target["Arn"].rpartition(":")[2], to_json(event)
                    with self._gate.lock:
                        self._gate.prepare("sqs")
                        sqs = sqs_backends[ACCOUNT][REGION]
                        sqs.send_message(queue, form.replace(WHOLE_EVENT, body))
        return str(event["id"])

    def _put_entry(self, entry: dict[str, Any]) -> str:
        event = {
            "source": entry["Source"],
            "detail-type": entry["DetailType"],
            "resources": entry.get("Resources", []),
            "detail": json.loads(entry["Detail"]),
        }
        return self.put(event, entry.get("EventBusName", "default"))


def check(triggers: dict[str, Trigger]) -> None:
    """Each must name a class that has been imported."""
    for name, trigger in triggers.items():
        key = f"{TABLE}.triggers.{name}"
        if registry.find(trigger.job) is None:
            hint = suggest(trigger.job, [one.name for one in registry.public()])
            raise NotConfigured(f"{key}.job: there is no job named {trigger.job!r}.{hint}")


def _bus_name(name_or_arn: str) -> str:
    return name_or_arn.rpartition(":event-bus/")[2]


def _s3_event(call: Call) -> dict[str, Any]:
    bucket, key = call.params["Bucket"], call.params["Key"]
    stored = {"key": key}
    if call.operation != "DeleteObject":
        from moto.s3.models import s3_backends

        found: Any = s3_backends[ACCOUNT]["aws"].get_object(bucket, key)
        stored |= {"size": found.size, "etag": found.etag.strip('"')}
    return {
        "source": "aws.s3",
        "detail-type": _FROM_S3[call.operation],
        "resources": [f"arn:aws:s3:::{bucket}"],
        "detail": {"bucket": {"name": bucket}, "object": stored, "reason": call.operation},
    }
