"""The queues in the settings. New resources are copies of the template's own."""

import copy
import json

from erelong.project import documents
from erelong.project.app import Project
from erelong.project.documents import Document
from erelong.project.reading import TABLE, InvalidSetting
from erelong.project.settings import Queue

_PREFIX = "${AWS::StackName}_"
_LONGEST_NAME = 80  # SQS's
_CONCURRENCY = 5  # of a new queue, unless it says otherwise


def visibility(timeout: int) -> int:
    """Six times the function's timeout, so that Lambda can retry a throttled batch."""
    return 6 * timeout


def logical_ids(document: Document) -> dict[str, str]:
    """Each job queue's logical id, by its name."""
    found = {}
    for logical_id, queue in documents.of_type(document, "AWS::SQS::Queue").items():
        match queue.get("Properties", {}).get("QueueName"):
            case {"Fn::Sub": str(name)} if name.startswith(_PREFIX):
                found[name.removeprefix(_PREFIX)] = logical_id
    return found


def apply(document: Document, project: Project) -> None:
    originals = copy.deepcopy(document["Resources"])
    for name, queue in sorted(project.settings.queues.items()):
        _check(name, queue, project.stack)
        stem = documents.logical_id(name)
        if (queue_id := logical_ids(document).get(name)) is None:
            new = copy.deepcopy(originals["DefaultQueue"])
            new["Properties"]["QueueName"] = {"Fn::Sub": _PREFIX + name}
            documents.add(document, queue_id := f"{stem}Queue", new)
            mapping = copy.deepcopy(originals["DefaultMapping"])
            mapping["Properties"]["EventSourceArn"] = {"Fn::GetAtt": [queue_id, "Arn"]}
            mapping["Properties"]["ScalingConfig"] = {"MaximumConcurrency": _CONCURRENCY}
            documents.add(document, f"{stem}Mapping", mapping)
        mappings = _mappings(document, queue_id)
        if not mappings and queue not in (Queue(), Queue(worker_only=True)):
            raise InvalidSetting(f"{TABLE}.queues.{name}: template.yaml maps no function to it.")
        for mapping_id, properties in mappings.items():
            if queue.worker_only:
                del document["Resources"][mapping_id]
            else:
                _configure(document, stem, queue, properties)
        if queue.timeout:
            own = document["Resources"][queue_id]["Properties"]
            own["VisibilityTimeout"] = visibility(queue.timeout)


def _check(name: str, queue: Queue, stack: str) -> None:
    if len(full := f"{stack}_{name}") > _LONGEST_NAME:
        raise InvalidSetting(
            f"{TABLE}.queues.{name} would be named {full}, and SQS takes {_LONGEST_NAME} "
            "characters at most. Shorten the queue's name or the stack's."
        )
    for key in ("memory", "timeout", "jobs_at_once", "concurrency"):
        if queue.worker_only and getattr(queue, key):
            raise InvalidSetting(
                f"{TABLE}.queues.{name}.{key} is for Lambda, so it cannot go with worker_only."
            )


def _mappings(document: Document, queue_id: str) -> dict[str, Document]:
    return {
        name: mapping["Properties"]
        for name, mapping in documents.of_type(document, "AWS::Lambda::EventSourceMapping").items()
        if mapping["Properties"].get("EventSourceArn") == {"Fn::GetAtt": [queue_id, "Arn"]}
    }


def _configure(document: Document, stem: str, queue: Queue, mapping: Document) -> None:
    if queue.concurrency:
        mapping["ScalingConfig"] = {"MaximumConcurrency": queue.concurrency}
    if not (queue.memory or queue.timeout or queue.jobs_at_once):
        return
    match mapping["FunctionName"]:
        case {"Ref": "Consumer"} | {"Fn::GetAtt": ["Consumer", "Arn"]}:
            _add_consumer(document, name := f"{stem}Consumer")
            mapping["FunctionName"] = {"Ref": name}
        case {"Ref": name} | {"Fn::GetAtt": [name, "Arn"]}:
            pass
        case other:
            raise InvalidSetting(f"{TABLE}.queues cannot change {other}. Name it with !Ref.")
    function = document["Resources"][name]["Properties"]
    variables = function.setdefault("Environment", {"Variables": {}})["Variables"]
    if queue.memory:
        function["MemorySize"] = queue.memory
    if queue.timeout:
        function["Timeout"] = queue.timeout
        variables["ERELONG_FUNCTION_TIMEOUT"] = str(queue.timeout)
    if queue.jobs_at_once:
        # A larger batch would wait in this invocation while others could be running it.
        mapping["BatchSize"] = queue.jobs_at_once
        variables["ERELONG_JOBS_AT_ONCE"] = str(queue.jobs_at_once)


def _add_consumer(document: Document, name: str) -> None:
    """With the consumer's role and log group, its own alarm, and operators' rights over it."""
    resources = document["Resources"]
    documents.add(document, name, copy.deepcopy(resources["Consumer"]))
    alarm = copy.deepcopy(resources["ConsumerErrors"])
    alarm["Properties"]["Dimensions"] = [{"Name": "FunctionName", "Value": {"Ref": name}}]
    documents.add(document, f"{name}Errors", alarm)
    for statement in resources["OperatePolicy"]["Properties"]["PolicyDocument"]["Statement"]:
        match statement:
            case {"Condition": {"ArnLike": {"lambda:FunctionArn": list(functions)}}} | {
                "Action": "lambda:GetFunctionConfiguration",
                "Resource": list(functions),
            }:
                functions.append({"Fn::GetAtt": [name, "Arn"]})
    if "Dashboard" in resources:
        _chart(resources["Dashboard"]["Properties"]["DashboardBody"], name)


def _chart(body: Document, name: str) -> None:
    for metric in ("Errors", "Throttles"):
        line = json.dumps(["AWS/Lambda", metric, "FunctionName", "${Consumer}"])
        added = line.replace("Consumer", name)
        body["Fn::Sub"] = body["Fn::Sub"].replace(line, f"{line}, {added}")
