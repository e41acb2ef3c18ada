"""Everything is done once, under the template's policies, and every grant must have been needed."""

import json
from datetime import timedelta
from email.message import EmailMessage

import boto3
import pytest

import erelong
from erelong import Job, Limit, State
from erelong.admin import detail, doctor, queries, queues
from erelong.dashboard import chart
from erelong.engine import actions
from erelong.local import policies
from erelong.model import messages
from erelong.store import backend
from erelong.testing import local_stack
from erelong.util import clock
from templates import ALL_ON

LARGE = "x" * 40_000

# Lambda makes these calls itself, with the function's role.
LAMBDAS_OWN = ("logs:", "ec2:")


class Plain(Job):
    text: str = ""

    def perform(self):
        pass


class Limited(Plain, concurrency=Limit(1)):
    pass


class Returns(Job):
    def perform(self):
        return LARGE * 2


class Dies(Plain, max_attempts=1):
    def perform(self):
        raise RuntimeError

    def failed(self, failure):
        if self.text == LARGE:  # so that its dead letter is handed back
            raise RuntimeError


class ReadsSecrets(Job):
    def perform(self):
        boto3.client("secretsmanager").get_secret_value(SecretId="db")
        boto3.client("ssm").get_parameter(Name="/app/key", WithDecryption=True)


def send(stack, queue, body):
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url(queue), MessageBody=body)


def enqueue_and_run(stack):
    boto3.client("secretsmanager").create_secret(Name="db", SecretString="x")
    boto3.client("ssm").put_parameter(Name="/app/key", Value="x", Type="SecureString")
    mail = EmailMessage()
    mail["To"] = "ann@example.com"
    with stack.acting_as("EnqueuePolicy"):
        handles = erelong.enqueue_all([Limited(), Plain(text=LARGE), ReadsSecrets()])
        handles += [Plain().enqueue(delay=901, tags=["a"]), erelong.deliver_later(mail)]
        assert len(list(erelong.tagged("a"))) == 1
    stack.travel(901)
    assert {handle.status().state for handle in handles} == {State.SUCCEEDED}
    returns = Returns().enqueue()
    stack.drain()
    with stack.acting_as("EnqueuePolicy"):
        assert returns.status().result == LARGE * 2
    actions.delete(queries.find(returns.id))
    stack.drain()


def leave_objects(stack):
    with stack.acting_as("EnqueuePolicy"):
        erelong.batch([Plain(text=LARGE[:5000]), Plain()]).enqueue()
    stack.travel(timedelta(days=2))


def die(stack):
    lost = Plain(text=LARGE).enqueue()
    [key] = boto3.client("s3").list_objects_v2(Bucket=stack.settings["bucket"])["Contents"]
    boto3.client("s3").delete_object(Bucket=stack.settings["bucket"], Key=key["Key"])
    erelong.enqueue_all([Dies(text=LARGE), Dies()])  # the second is told of in a digest
    stack.drain()
    Dies().enqueue()
    stack.poller("default").poll()
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url(None))
    stack.travel(timedelta(hours=2))
    assert lost.status().errors[-1].type == "ArgumentsLost"
    assert "(3 in all)" in stack.alerts[-1]


def crash(stack):
    """The wake-up of a cancelled job that waited for a slot ends in the dead-letter queue."""
    holder = Limited().enqueue()
    stack.crash_next_attempt(holder)
    stack.drain()
    send(stack, "default", messages.call(holder.id))  # a duplicate, which is handed back
    waiter = Limited().enqueue()
    stack.drain()
    waiter.cancel()
    clock.sleep(400)
    send(stack, None, messages.call(waiter.id))
    stack.poller(None).poll()
    stack.travel(60)
    assert holder.status().state is State.SUCCEEDED


def strand(stack):
    """Two jobs that the failure function has not yet seen. Returns the id of one."""
    handles = erelong.enqueue_all([Plain().set(queue="low")] * 2)
    for handle in handles:
        send(stack, None, messages.call(handle.id))
    return handles[0].id


def use_the_api(stack):
    with stack.acting_as("HttpEnqueuePolicy"):
        assert stack.request("POST", "/jobs", '{"job": "Plain", "data": {}}').status == 202
    redrive = json.dumps({"ids": [strand(stack)]})
    with stack.acting_as("OperatePolicy"):
        assert stack.request("GET", "/jobs").json()["jobs"]
        assert len(stack.request("POST", "/jobs/redrive", redrive).json()["redriven"]) == 1
    stack.drain()


def operate(stack):
    stranded, large = strand(stack), Plain(text=LARGE).enqueue(delay=60)
    backend.reset()
    with stack.acting_as("EnqueuePolicy", "OperatePolicy"):
        assert erelong.redrive(stranded).redriven == [stranded]
        assert detail.detail(large.id)["arguments"]["text"].startswith("xxx")
        assert chart.outcomes("day")["series"]
        findings = [*doctor.examine(str), *doctor.send_test_alert(str)]
        assert [finding for finding in findings if finding.status == "failed"] == []
        for switch in (queues.pause, queues.resume, queues.pause):
            switch("high")
    stack.poller("high").enabled = True  # as a deploy does
    stack.travel(400)
    assert "running again" in stack.alerts[-1]


@pytest.fixture
def stack(monkeypatch):
    options = {name: ALL_ON[name] for name in ("MailSender", "SecretArns", "SubnetIds")}
    with local_stack(parameters=options) as running, monkeypatch.context() as patch:
        invoke = running.functions.invoke

        def cold_start(*invocation):
            """On AWS, no function has the queue URLs that another has looked up."""
            backend._connected.clear()
            return invoke(*invocation)

        patch.setattr(running.functions, "invoke", cold_start)
        patch.delenv("ERELONG_SETTINGS")  # which an app does not have
        yield running


def test_every_granted_action_is_used(stack):
    denied = []
    denial = stack.access.denial
    stack.access.denial = lambda *what: denied.append(what) or denial(*what)
    for exercise in (enqueue_and_run, die, crash, use_the_api, operate, leave_objects):
        exercise(stack)
    template = stack.template
    granted = {
        grant
        for kind in ("AWS::Serverless::Function", "AWS::Serverless::StateMachine")
        for caller in template.of_type(kind)
        for grant in policies.of_caller(template, caller)
    }
    for name in template.of_type("AWS::IAM::ManagedPolicy"):
        granted.update(policies.of_policy(template, name))
    unused = granted - stack.access.used
    assert denied == []
    assert sorted(g[:3] for g in unused if not g.action.startswith(LAMBDAS_OWN)) == []
    assert [grant for grant in granted if "*" in grant.action] == []
