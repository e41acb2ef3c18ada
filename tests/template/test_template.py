"""What a deploy needs of template.yaml that no linter checks, and the edits that users make."""

import json
import re

import boto3
import pytest

from erelong import Job, NotConfigured, State
from erelong.engine.run.consume import consume
from erelong.engine.run.host import Host
from erelong.http import app
from erelong.local import gate, policies
from erelong.local.needs import Need, arn
from erelong.local.template import Template
from erelong.store import backend
from erelong.testing import local_stack
from templates import ALL_ON, TEMPLATE, resources, stack_with


class Report(Job):
    def perform(self):
        return gate.caller.get()


@pytest.fixture(scope="module")
def template():
    return Template(TEMPLATE, "app", ALL_ON)


def only(template, kind):
    [properties] = template.of_type(kind).values()
    return properties


def block(name):
    """A resource's text, as a user would copy it."""
    return re.search(rf"^  {name}:.*\n(    .*\n)+", TEMPLATE.read_text(), re.MULTILINE)[0]


def copied(*names):
    return "".join(map(block, names)).replace("Low", "Reports").replace("_low", "_reports")


def test_each_timeout_leaves_lambda_room_to_retry_a_throttled_batch(template):
    for timeout in template.source["Parameters"]["FunctionTimeout"]["AllowedValues"]:
        chosen = Template(TEMPLATE, "app", {"FunctionTimeout": timeout})
        assert chosen.properties("Consumer")["Timeout"] == str(timeout)
        for queue in chosen.of_type("AWS::SQS::Queue").values():
            assert 6 * timeout <= queue["VisibilityTimeout"] <= 43_200


def test_every_queue_is_read_safely_and_ends_in_the_dead_letter_queue(template):
    queues = template.of_type("AWS::SQS::Queue")
    assert {queue["MessageRetentionPeriod"] for queue in queues.values()} == {14 * 86_400}
    assert "RedrivePolicy" not in queues.pop("DeadLetterQueue")
    for queue in queues.values():
        assert queue["QueueName"].startswith("app_")
        assert queue["RedrivePolicy"]["deadLetterTargetArn"].endswith(":app-dead-letters")
        assert queue["RedrivePolicy"]["maxReceiveCount"] >= 5
    for mapping in template.of_type("AWS::Lambda::EventSourceMapping").values():
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
        assert mapping["BatchSize"] <= 10 or mapping["MaximumBatchingWindowInSeconds"] >= 1


def test_every_state_is_reached_and_leads_somewhere(template):
    definition = only(template, "AWS::Serverless::StateMachine")["Definition"]
    states = definition["States"]
    named = {state["Next"] for state in states.values() if not state.get("End")}
    assert {definition["StartAt"], *named} == set(states)


def test_whatever_holds_jobs_is_encrypted_private_and_outlives_the_stack(template):
    for name, resource in template.source["Resources"].items():
        if resource["Type"] in ("AWS::SQS::Queue", "AWS::DynamoDB::Table", "AWS::S3::Bucket"):
            kept = resource["DeletionPolicy"], resource["UpdateReplacePolicy"]
            assert kept == ("RetainExceptOnCreate", "Retain"), name
    assert all(q["SqsManagedSseEnabled"] for q in template.of_type("AWS::SQS::Queue").values())
    assert only(template, "AWS::DynamoDB::Table")["SSESpecification"]["SSEEnabled"]
    bucket = only(template, "AWS::S3::Bucket")
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4


def test_alarms_go_to_the_topic_whose_key_cloudwatch_may_use(template):
    alarms = template.of_type("AWS::CloudWatch::Alarm").values()
    assert {tuple(alarm["AlarmActions"]) for alarm in alarms} == {(template.attribute("Alerts"),)}
    assert template.properties("Alerts")["KmsMasterKeyId"] == template.attribute("AlertsKey")
    statements = template.properties("AlertsKey")["KeyPolicy"]["Statement"]
    [granted] = [s for s in statements if s["Principal"] == {"Service": "cloudwatch.amazonaws.com"}]
    assert sorted(granted["Action"]) == ["kms:Decrypt", "kms:GenerateDataKey*"]


def test_each_function_has_an_alarm_and_a_new_stack_sets_none_off(template):
    alarms = template.of_type("AWS::CloudWatch::Alarm").values()
    watched = {a["Dimensions"][0]["Value"] for a in alarms if a.get("MetricName") == "Errors"}
    assert watched == set(map(template.attribute, template.of_type("AWS::Serverless::Function")))
    for alarm in alarms:
        if alarm["TreatMissingData"] == "breaching":
            warm_up = 60 * alarm["WarmUpConfiguration"]["WarmUpPeriodDurationInMinutes"]
            assert warm_up >= alarm["Period"] * alarm["EvaluationPeriods"]


def test_each_function_may_write_to_its_own_expiring_log_group(template):
    groups = {g["LogGroupName"]: g for g in template.of_type("AWS::Logs::LogGroup").values()}
    for name, function in template.of_type("AWS::Serverless::Function").items():
        group = groups.pop(function["LoggingConfig"]["LogGroup"])
        assert group["RetentionInDays"] == ALL_ON["LogRetentionDays"]
        stream = arn("logs", "log-group:", f"{group['LogGroupName']}:log-stream:a")
        grants = policies.of_caller(Template(TEMPLATE, "app", {}), name)
        for action in ("logs:CreateLogStream", "logs:PutLogEvents"):
            assert any(grant.covers(Need(action, stream)) for grant in grants)


def test_the_dashboard_and_the_settings_are_json(template):
    assert json.loads(only(template, "AWS::CloudWatch::Dashboard")["DashboardBody"])["widgets"]
    assert json.loads(template.attribute("Settings", "Value"))["stack"] == "app"


def test_the_template_routes_exactly_what_the_producer_serves(stack):
    def shape(method, path):
        return method.upper(), re.sub(r"[<{]\w+[>}]", "*", path)

    routed = {shape(r["Method"], r["Path"]) for _, r in stack.functions.triggers("HttpApi")}
    served = {shape(r.method, r.path) for r in app._app._static_routes + app._app._dynamic_routes}
    assert routed == served


def test_the_parameters_reach_every_function(template):
    for name, function in template.of_type("AWS::Serverless::Function").items():
        assert function["VpcConfig"]["SubnetIds"] == ["subnet-0a1b2c3d", "subnet-1a1b2c3d"]
        assert function["VpcConfig"]["SecurityGroupIds"] == [ALL_ON["SecurityGroupIds"]]
        assert function["MemorySize"] == ALL_ON["MemorySize"]
        assert function["Timeout"] == (29 if name == "Producer" else ALL_ON["FunctionTimeout"])
        role = template.properties(policies.role_of(template, name))
        assert ALL_ON["ExtraPolicyArn"] in role["ManagedPolicyArns"]
        granted = {grant.action: grant.resources for grant in policies.of_caller(template, name)}
        assert granted["ec2:CreateNetworkInterface"] == ("*",)
        assert granted["secretsmanager:GetSecretValue"] == tuple(ALL_ON["SecretArns"].split(","))


def test_an_option_that_is_off_grants_nothing():
    plain = Template(TEMPLATE, "app", {})
    for name, function in plain.of_type("AWS::Serverless::Function").items():
        services = {grant.action.partition(":")[0] for grant in policies.of_caller(plain, name)}
        assert "VpcConfig" not in function
        assert not services & {"ec2", "ses", "secretsmanager", "*"}


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("FunctionTimeout", 45, "one of 30, 60"),
        ("MemorySize", 100, "from 256 to 10240"),
        ("MemorySize", "1 GB", "a number"),
        ("MailSender", '"Shop" <shop@example.com>', "one bare address"),
        ("Memory", 512, "Did you mean 'MemorySize'"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(name, value, problem):
    with pytest.raises(NotConfigured, match=problem), local_stack(parameters={name: value}):
        pass


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (resources(block("LowQueue")), r"line \d+ repeats LowQueue"),
        (resources(copied("LowMapping")), "no resource or parameter 'ReportsQueue'"),
        (resources("\tTabbed: 1"), r"(?s)template.yaml cannot be read.*line \d+"),
    ],
    ids=["name kept", "queue forgotten", "tab"],
)
def test_a_slip_in_the_template_is_named(tmp_path, edit, problem):
    with pytest.raises(NotConfigured, match=problem), stack_with(tmp_path, edit):
        pass


def test_the_users_own_resources_can_share_the_template(tmp_path):
    own = """
  Orders:
    Type: AWS::Serverless::StateMachine
    Properties: {DefinitionUri: orders.json}
  Nightly:
    Type: AWS::Serverless::Function
    Properties:
      Handler: nightly.handler
      Events: {Night: {Type: Schedule, Properties: {Schedule: rate(1 day)}}}
"""
    with stack_with(tmp_path, resources(own)) as stack:
        handle = Report().enqueue(delay=3600)
        boto3.client("stepfunctions").start_execution(
            stateMachineArn=stack.template.attribute("Orders")
        )
        stack.throttle(1)
        stack.travel(7200)
        assert handle.status().state is State.SUCCEEDED


def test_a_new_queue_is_one_copied_block(tmp_path):
    with stack_with(tmp_path, resources(copied("LowQueue", "LowMapping"))) as stack:
        with stack.acting_as("EnqueuePolicy"):
            handles = [Report().enqueue(queue="reports", delay=delay) for delay in (0, 3600)]
        stack.travel(3600)
        assert [handle.status().result for handle in handles] == ["Consumer"] * 2


def test_a_queue_with_no_mapping_keeps_its_jobs_for_a_worker(tmp_path):
    with stack_with(tmp_path, resources(copied("LowQueue"))) as stack:
        handle = Report().enqueue(queue="reports")
        stack.travel(600)
        assert handle.status().state is State.QUEUED
        with stack.acting_as("EnqueuePolicy", "ConsumePolicy"):
            consume(backend.current().queues.receive("reports", 10, 60, 0), Host(), 1)
        assert handle.status().state is State.SUCCEEDED


def test_a_queue_can_have_a_function_and_rights_of_its_own(tmp_path):
    class Export(Job):
        def perform(self):
            boto3.client("s3").list_buckets()

    own = """
  Reporter:
    Type: AWS::Serverless::Function
    Properties:
      Handler: consumer.handler
      Policies:
        - !Ref EnqueuePolicy
        - !Ref ConsumePolicy
        - !Ref FunctionPolicy
        - Statement: [{Effect: Allow, Action: "s3:ListAllMyBuckets", Resource: "*"}]
"""
    queue = copied("LowQueue", "LowMapping").replace("!Ref Consumer", "!Ref Reporter")
    with stack_with(tmp_path, resources(own + queue)) as stack:
        there, elsewhere = Export().enqueue(queue="reports"), Export().enqueue()
        stack.drain()
        assert there.status().state is State.SUCCEEDED
        assert "Consumer is not authorized" in elsewhere.status().errors[0].message
