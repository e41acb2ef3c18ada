from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.exceptions import ClientError

import erelong
from erelong import EnqueueError, Job, NotConfigured
from erelong.testing import local_stack
from templates import resources, stack_with

ALLOW = "{Effect: Allow, Action: 's3:Get*', Resource: 'arn:aws:s3:::reports/public/*'}"
DENY = "{Effect: Deny, Action: 's3:*', Resource: 'arn:aws:s3:::reports/public/but-this'}"


class Calls(Job, max_attempts=1):
    service: str
    operation: str
    params: dict[str, str]

    def perform(self):
        getattr(boto3.client(self.service), self.operation)(**self.params)


def error_of(stack, service, operation, **params):
    """What a job that makes this call fails with, or nothing."""
    handle = Calls(service=service, operation=operation, params=params).enqueue()
    stack.drain()
    return "".join(error.message for error in handle.status().errors)


def read_report(stack, key):
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="reports")
    if "missing" not in key:
        s3.put_object(Bucket="reports", Key=key)
    return error_of(stack, "s3", "head_object", Bucket="reports", Key=key)


def test_a_jobs_own_call_is_denied_with_the_way_to_grant_it(stack):
    error = read_report(stack, "a")
    assert "(AccessDenied)" in error
    assert "Consumer is not authorized to perform s3:GetObject on arn:aws:s3:::reports/a" in error
    assert "ConsumerRole in template.yaml" in error
    assert "ExtraPolicyArn" in error


def test_anyone_may_ask_who_they_are(stack):
    assert error_of(stack, "sts", "get_caller_identity") == ""


def test_an_extra_policy_may_allow_anything():
    with local_stack(parameters={"ExtraPolicyArn": "arn:aws:iam::123456789012:policy/x"}) as stack:
        assert read_report(stack, "a") == ""


def test_a_policy_added_to_the_template_allows_what_it_says_and_no_more(tmp_path):
    policy = f"""
  Reports:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: reports
      Roles: [!Ref ConsumerRole]
      PolicyDocument: {{Statement: [{ALLOW}, {DENY}]}}"""
    with stack_with(tmp_path, resources(policy)) as stack:
        assert read_report(stack, "public/a") == ""
        assert "s3:GetObject" in read_report(stack, "private/a")
        assert "s3:GetObject" in read_report(stack, "public/but-this")
        assert "s3:ListBucket" in read_report(stack, "public/missing")


def test_sams_policies_count_only_where_sam_makes_the_role(tmp_path):
    role = "      Role: !GetAtt ConsumerRole.Arn\n"
    own = f"      Policies: [!Ref EnqueuePolicy, !Ref ConsumePolicy, {{Statement: [{ALLOW}]}}]\n"
    for folder, edit, allowed in [("made", own, True), ("given", role + own, False)]:
        (tmp_path / folder).mkdir()
        with stack_with(tmp_path / folder, (role, edit)) as stack:
            assert (read_report(stack, "public/a") == "") is allowed
            assert "AccessDenied" in read_report(stack, "private/a")


def test_jobs_read_the_listed_secrets_and_no_others():
    arn = "arn:aws:{}:us-east-1:123456789012:{}".format
    listed = f"{arn('secretsmanager', 'secret:db-AbC123')},{arn('ssm', 'parameter/app/key')}"
    with local_stack(parameters={"SecretArns": listed}) as stack:
        for name, allowed in [("db", True), ("db-admin", False)]:
            boto3.client("secretsmanager").create_secret(Name=name, SecretString="x")
            error = error_of(stack, "secretsmanager", "get_secret_value", SecretId=name)
            assert ("AccessDenied" not in error) is allowed
        for name, allowed in [("/app/key", True), ("/app/other", False)]:
            boto3.client("ssm").put_parameter(Name=name, Value="x", Type="SecureString")
            assert (error_of(stack, "ssm", "get_parameter", Name=name) == "") is allowed


def test_mail_can_come_only_from_the_stacks_sender():
    def send(sender):
        raw = f"From: Shop <{sender}>\nTo: ann@example.com\nSubject: Hello\n\nHi"
        boto3.client("ses").send_raw_email(RawMessage={"Data": raw})

    sender = {"MailSender": "shop@example.com"}
    with local_stack(parameters=sender) as stack, stack.acting_as("EnqueuePolicy"):
        send("shop@example.com")
        with pytest.raises(ClientError, match="AccessDenied"):
            send("boss@example.com")
        assert [mail["Subject"] for mail in stack.mail] == ["Hello"]


def test_the_state_machine_is_held_to_its_role(tmp_path):
    edit = "                Action: sqs:SendMessage\n", "                Action: sqs:ListQueues\n"
    with stack_with(tmp_path, edit) as stack:
        Calls(service="sts", operation="get_caller_identity", params={}).enqueue(delay=901)
        stack.travel(902)
        states = boto3.client("stepfunctions")
        [execution] = states.list_executions(stateMachineArn=stack.settings["timer"])["executions"]
        assert execution["status"] == "FAILED"


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (("        - !Ref ConsumePolicy\n", ""), "Consumer is not authorized .* sqs:Receive"),
        (('"300": {Visibility: 1800}', '"300": {Visibility: 299}'), "Make it 1800 s"),
    ],
)
def test_a_mapping_that_lambda_would_not_create_stops_the_stack(tmp_path, edit, problem):
    with pytest.raises(NotConfigured, match=problem), stack_with(tmp_path, edit):
        pass


def test_acting_as_limits_the_users_own_code_on_every_thread(stack):
    job = Calls(service="sts", operation="get_caller_identity", params={})
    with stack.acting_as("EnqueuePolicy"):
        handle = job.enqueue()
        stack.drain()
        assert handle.status().state == "succeeded"
        with ThreadPoolExecutor() as pool, pytest.raises(erelong.ServiceError, match="not auth"):
            pool.submit(erelong.redrive, all=True).result()
    with stack.acting_as("HttpEnqueuePolicy"):
        assert stack.request("GET", f"/jobs/{handle.id}").status == 200
        assert stack.request("POST", "/jobs/redrive", "{}").status == 403
        with pytest.raises(EnqueueError, match="A caller with HttpEnqueuePolicy is not"):
            job.enqueue()
    assert erelong.redrive(all=True).redriven == []


def test_acting_as_a_policy_that_does_not_exist_suggests_one(stack):
    with pytest.raises(NotConfigured, match="mean 'EnqueuePolicy'"), stack.acting_as("Enqueue"):
        pass
