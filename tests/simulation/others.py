"""Step Functions, S3, SNS and SSM."""

import io
import json
from datetime import datetime

from erelong.util import clock
from simulation.network import Refusal


class StepFunctions:
    def __init__(self, world):
        self._world = world
        self._started = {}

    def start_execution(self, name, input, **_):  # noqa: A002
        kernel, wait = self._world.kernel, json.loads(input)
        if self._world.weather.strikes("execution throttled"):
            raise Refusal("ThrottlingException")
        if name in self._started and kernel.now < self._started[name] + 90 * clock.DAY:
            raise Refusal("ExecutionAlreadyExists")
        self._started[name] = kernel.now
        left = max(clock.from_datetime(datetime.fromisoformat(wait["at"])) - kernel.now, 0)
        kernel.note("timer", f"+{left // clock.SECOND}s", wait["body"][:150])
        if left > 365 * clock.DAY:
            self._world.journal.violation("lost", f"the execution {name} would outlast its year")
        elif not self._world.weather.strikes("execution stopped"):
            kernel.after(left, self._world.sqs.send_message, wait["queue"], wait["body"])


class S3:
    def __init__(self, kernel):
        self._kernel = kernel
        self.objects, self.deletions = {}, []

    def put_object(self, Key, Body, **_):
        self.objects[Key] = Body

    def get_object(self, Key, **_):
        if Key not in self.objects:
            raise Refusal("NoSuchKey")
        return {"Body": io.BytesIO(self.objects[Key])}

    def list_objects_v2(self, Prefix, StartAfter, MaxKeys, **_):
        keys = sorted(key for key in self.objects if key.startswith(Prefix) and key > StartAfter)
        contents = [{"Key": key} for key in keys[:MaxKeys]]
        return {"Contents": contents, "IsTruncated": len(keys) > MaxKeys}

    def delete_object(self, Key, **_):
        self.deletions.append((self._kernel.now, Key))
        self.objects.pop(Key, None)


class SNS:
    def __init__(self, world):
        self._world = world

    def publish(self, Subject, Message, **_):
        self._world.kernel.note("alert", Subject)
        self._world.journal.alerts.append((self._world.kernel.now, f"{Subject}\n{Message}"))


class SSM:
    def get_parameters_by_path(self, **_):
        return {"Parameters": []}
