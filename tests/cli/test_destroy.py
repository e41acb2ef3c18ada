"""`erelong destroy`, against the ways in which AWS holds a deletion up. The emulator has none."""

import boto3
import pytest
from typer.testing import CliRunner

from erelong import Job
from erelong.admin import storage
from erelong.cli.app import load

POLICY = "arn:aws:iam::123456789012:policy/local-EnqueuePolicy"


class Work(Job):
    text: str = ""

    def perform(self): ...


class Account:
    """CloudFormation, IAM and Step Functions. The storage is the local stack's own."""

    def __init__(self, stack):
        self.stack = {
            "StackName": "local",
            "StackStatus": "CREATE_COMPLETE",
            "Parameters": [{"ParameterKey": "JobsPackage", "ParameterValue": "jobs"}],
        }
        self.resources = {
            "Ledger": ("AWS::DynamoDB::Table", stack.settings["table"]),
            "Arguments": ("AWS::S3::Bucket", stack.settings["bucket"]),
            "DefaultQueue": ("AWS::SQS::Queue", stack.queue_url("default")),
            "Uploads": ("AWS::S3::Bucket", "uploads"),  # the project's own
            "Timer": ("AWS::StepFunctions::StateMachine", stack.settings["timer"]),
            "EnqueuePolicy": ("AWS::IAM::ManagedPolicy", POLICY),
            "ConsumerRole": ("AWS::IAM::Role", "consumer"),
        }
        self.executions = {"a", "b"}
        self.holders = {"Role": {"consumer", "web"}, "User": {"ann"}, "Group": {"ops"}}
        self.stuck = False
        self.polls = 0
        boto3.client("s3").create_bucket(Bucket="uploads")
        stack.gate.middleware.insert(0, self.answer)

    def answer(self, call, proceed):
        params = call.params
        match call.operation:
            case "DescribeStacks":
                self.progress()
                if self.stack is None or params["StackName"] != "local":
                    raise call.refusal("ValidationError", "Stack with id x does not exist")
                return {"Stacks": [self.stack]}
            case "ListStackResources":
                return {"StackResourceSummaries": list(map(self.summary, self.resources))}
            case "GetTemplate":
                declared = {name: {"Type": kind} for name, (kind, _) in self.resources.items()}
                return {"TemplateBody": {"Resources": declared}}
            case "DeleteStack":
                self.stack["StackStatus"] = "DELETE_IN_PROGRESS"
                self.executions.add("started by a job that was still running")
            case "ListExecutions":
                return {"executions": [{"executionArn": arn} for arn in self.executions]}
            case "StopExecution":
                self.executions.remove(params["executionArn"])
            case "ListEntitiesForPolicy":
                return {
                    f"Policy{kind}s": [{f"{kind}Name": name} for name in names]
                    for kind, names in self.holders.items()
                }
            case "DetachRolePolicy" | "DetachUserPolicy" | "DetachGroupPolicy":
                kind = call.operation.removeprefix("Detach").removesuffix("Policy")
                self.holders[kind].remove(params[f"{kind}Name"])
            case _:
                return proceed()
        return {}

    def progress(self):
        if self.stack and self.stack["StackStatus"] == "DELETE_IN_PROGRESS":
            self.polls += 1
            assert self.polls < 10, "The deletion hangs."
            if self.stuck or set().union(*self.holders.values()) != {"consumer"}:
                self.stack["StackStatus"] = "DELETE_FAILED"
            elif not self.executions:
                self.stack = None

    def summary(self, name):
        kind, physical_id = self.resources[name]
        failed = self.stack["StackStatus"] == "DELETE_FAILED" and name == "ConsumerRole"
        return {
            "LogicalResourceId": name,
            "ResourceType": kind,
            "PhysicalResourceId": physical_id,
            "ResourceStatus": "DELETE_FAILED" if failed else "CREATE_COMPLETE",
            "ResourceStatusReason": "It is in use.",
        }


@pytest.fixture
def account(stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Work(text="x" * 40_000).enqueue()
    Work().enqueue(delay=60)
    return Account(stack)


def destroy(*words, code=0, stdin=None):
    result = CliRunner().invoke(load(), ["destroy", *words], stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def stored():
    return (
        boto3.client("dynamodb").list_tables()["TableNames"]
        + [bucket["Name"] for bucket in boto3.client("s3").list_buckets()["Buckets"]]
        + boto3.client("sqs").list_queues(QueueNamePrefix="local_").get("QueueUrls", [])
    )


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_it_says_what_is_waiting_and_changes_nothing_without_a_yes(account, answer):
    said = destroy("--delete-jobs", stdin=answer, code=1)
    assert "1 scheduled, 1 queued" in said
    assert "waits to stop: 2" in said
    assert [name in said for name in ("web", "ann", "ops", "consumer")] == [True] * 3 + [False]
    assert (account.stack["StackStatus"], len(account.executions)) == ("CREATE_COMPLETE", 2)
    assert "web" in account.holders["Role"]


def test_it_finishes_and_keeps_the_jobs_until_it_is_told_to_delete_them(account):
    before = stored()
    destroy(stdin="y\n")
    assert (account.stack, stored()) == (None, before)
    assert list(storage.left_by("local").resources) == ["Ledger", "Arguments", "DefaultQueue"]

    assert "already deleted" in destroy("--yes")
    assert stored() == before

    destroy("--delete-jobs", "--yes")
    assert stored() == ["uploads"]
    assert "no stack named 'local'" in destroy("--yes", code=3)


def test_another_programs_queue_is_not_deleted_for_its_name(account):
    orders = boto3.client("sqs").create_queue(QueueName="local_orders")["QueueUrl"]
    destroy("--delete-jobs", "--yes")
    assert stored() == ["uploads", orders]


def test_a_copy_of_the_ledger_does_not_lead_it_to_the_originals_jobs(account):
    destroy("--yes")
    tables = boto3.client("dynamodb")
    tables.create_backup(TableName="local-ledger", BackupName="copy")
    [backup] = tables.list_backups()["BackupSummaries"]
    tables.restore_table_from_backup(TargetTableName="copy-ledger", BackupArn=backup["BackupArn"])
    before = stored()
    assert "no stack named 'copy'" in destroy("--stack=copy", "--delete-jobs", "--yes", code=3)
    assert stored() == before


def test_a_failed_deletion_names_its_cause_keeps_the_jobs_and_can_be_repeated(account):
    account.stuck, before = True, stored()
    assert "ConsumerRole: It is in use." in destroy("--delete-jobs", "--yes", code=1)
    assert stored() == before
    account.stuck = False
    destroy("--delete-jobs", "--yes")
    assert stored() == ["uploads"]


@pytest.mark.parametrize(
    ("fields", "code", "said"),
    [
        ({"Parameters": []}, 3, "not Erelong's"),
        ({"EnableTerminationProtection": True}, 1, "termination protection"),
        ({"StackStatus": "UPDATE_IN_PROGRESS"}, 1, "being changed"),
    ],
)
def test_a_stack_that_it_must_not_delete_is_left_whole(account, fields, code, said):
    account.stack.update(fields)
    assert said in destroy("--yes", code=code)
    assert (len(account.executions), "web" in account.holders["Role"]) == (2, True)


def test_in_a_project_it_takes_the_stack_from_the_settings_and_never_guesses(account, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.erelong]\nstack = "acme"\n[tool.erelong.stages.test]\nstack = "local"\n'
    )
    destroy("--yes", code=2)  # ERELONG_STACK is local
    destroy("--yes", "--stage=test", "--stack=acme", code=2)
    assert account.stack
    destroy("--yes", "--stage=test")
    assert account.stack is None
