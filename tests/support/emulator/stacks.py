"""A stack on the emulator, as its owner sees it: through commands run in the project's folder."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import boto3

import erelong
from erelong import State
from erelong.admin import producer
from processes import eventually

PERILS = Path(__file__).with_name("perils.py")


def run(*command, cwd, code=0, stdin="", **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | variables,
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@dataclass
class Stack:
    name: str
    folder: Path
    python: Path  # of the environment that has Erelong

    def erelong(self, *words, **options):
        return run(self.python, "-m", "erelong", *words, cwd=self.folder, **options)

    def checks(self, command, *words):
        report = json.loads(self.erelong(command, "--stack", self.name, "--json", *words))
        return {one["check"]: one for one in report["checks"]}

    def status(self):
        listed = boto3.client("cloudformation").describe_stacks()["Stacks"]
        statuses = {one["StackStatus"] for one in listed if one["StackName"] == self.name}
        return next(iter(statuses - {"DELETE_COMPLETE"}), None)

    def resources(self):
        found = boto3.client("cloudformation").describe_stack_resources(StackName=self.name)
        return {
            one["LogicalResourceId"]: one["PhysicalResourceId"] for one in found["StackResources"]
        }

    def storage(self):
        """Its tables, buckets and queues that exist, each with the time when it was created."""
        dynamodb, sqs, found = boto3.client("dynamodb"), boto3.client("sqs"), {}
        for table in dynamodb.list_tables()["TableNames"]:
            found[table] = dynamodb.describe_table(TableName=table)["Table"]["CreationDateTime"]
        for bucket in boto3.client("s3").list_buckets()["Buckets"]:
            found[bucket["Name"]] = bucket["CreationDate"]
        for url in sqs.list_queues().get("QueueUrls", []):
            queue = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["CreatedTimestamp"])
            found[url.rpartition("/")[2]] = queue["Attributes"]["CreatedTimestamp"]
        return {name: created for name, created in found.items() if name.startswith(self.name)}


def enqueue(job, queue="default", delay=0, **data):
    """Through the stack's producer function."""
    return producer.enqueue({"job": job, "data": data, "queue": queue, "delay": delay})["id"]


def reaches(job_id, state=State.SUCCEEDED, seconds=60):
    handle = erelong.find(job_id)
    try:
        eventually(lambda: handle.status().state is state, seconds)
    except AssertionError:
        raise AssertionError(f"It is not {state}: {handle.status()}") from None
    return handle.status()
