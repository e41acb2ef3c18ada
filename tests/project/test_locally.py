"""A project's settings at work on the local stack, in `erelong dev` and in a worker."""

import importlib
import json
import os
import subprocess
import sys
from datetime import timedelta

import boto3
import pytest

import erelong
from erelong.admin import queues
from erelong.aws import secrets
from erelong.dev import endpoint
from erelong.execution import registry
from erelong.testing import local_stack
from processes import PYTHONPATH, Command, eventually
from templates import stack_with

SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:stripe"
PARAMETER = "arn:aws:ssm:us-east-1:123456789012:parameter/acme/token"
UPLOADS = """
    [tool.erelong.triggers.uploads]
    job = "Thumbnail"
    pattern.source = ["aws.s3"]
    pattern.detail-type = ["Object Created"]
    pattern.detail.object.key = [{ prefix = "photos/" }]
"""
THUMBNAIL = """
from erelong import Job


class Thumbnail(Job):
    source: str
    detail: dict

    def perform(self):
        return self.detail
"""


def job(name):
    return registry.find(name).cls


def test_jobs_come_from_the_live_source_with_the_settings_environment(app, tmp_path):
    (tmp_path / "installed/acme").mkdir(parents=True)
    (tmp_path / "installed/acme/__init__.py").write_text("raise ImportError('stale')")
    sys.path.insert(0, str(tmp_path / "installed"))
    os.environ["MINE"] = "from the shell"
    app.configure(f"""
        env = {{ HOST = "db.internal", PORT = 5432, MINE = "setting" }}
        secrets.STRIPE_KEY = "{SECRET}"
        stages.local.env.HOST = "localhost"
    """)
    with local_stack() as stack:
        handle = job("Report")().enqueue()
        stack.drain()
        seen = handle.status().result
    wanted = {"HOST": "localhost", "PORT": "5432", "MINE": "from the shell"}
    assert seen.items() >= {**wanted, "STRIPE_KEY": "local-STRIPE_KEY"}.items()
    assert "HOST" not in os.environ


def test_a_stale_copy_that_is_imported_already_is_refused(app, tmp_path):
    (tmp_path / "acme.py").touch()
    sys.path.insert(0, str(tmp_path))
    importlib.import_module("acme")
    app.configure()
    with pytest.raises(erelong.NotConfigured, match="acme was imported from"), local_stack():
        pass


def test_a_queues_own_timeout_is_honoured_and_it_can_be_paused(app):
    jobs = """
        from erelong import Job

        class Export(Job, timeout=1790):
            def perform(self): ...
    """
    app.configure("queues.heavy = {timeout = 1800, jobs_at_once = 1}\ntimeout = 45", jobs)
    with local_stack() as stack:
        heavy, usual = job("Export")().enqueue(queue="heavy"), job("Export")().enqueue()
        with stack.acting_as("EnqueuePolicy", "OperatePolicy"):
            app.run("pause", "heavy", "--stack", "local")
            stack.drain()
            assert heavy.status().state == "queued"
            app.run("resume", "heavy", "--stack", "local")
        stack.drain()
        assert (heavy.status().state, usual.status().state) == ("succeeded", "dead")
        assert "35 s" in usual.status().errors[-1].message
        assert stack.poller("heavy").batch_size == 1


class Slow(erelong.Job, timeout=800):
    def perform(self): ...


def test_a_function_that_is_written_by_hand_has_its_own_timeout_too(tmp_path):
    edit = ("Handler: consumer.handler", "Handler: consumer.handler\n      Timeout: 900")
    with stack_with(tmp_path, edit) as stack:
        handle = Slow().enqueue()
        stack.drain()
        assert handle.status().state == "succeeded"


def test_a_worker_only_queue_keeps_its_jobs(app):
    app.configure("queues.gpu.worker_only = true\nqueues.low.worker_only = true")
    with local_stack() as stack:
        handles = [job("Report")().enqueue(queue=name) for name in ("gpu", "low", "high")]
        stack.travel(timedelta(minutes=3))
        assert [one.status().state for one in handles] == ["queued", "queued", "succeeded"]
        assert "gpu" in queues.names()


def test_jobs_have_the_rights_in_the_settings_and_no_others(app):
    jobs = """
        import boto3
        from erelong import Job

        class Upload(Job, max_attempts=1):
            key: str

            def perform(self):
                boto3.client("s3").put_object(Bucket="files", Key=self.key)
    """
    app.configure("rights = {actions = 's3:PutObject', resources = 'arn:aws:s3:::files/a*'}", jobs)
    with local_stack() as stack:
        boto3.client("s3").create_bucket(Bucket="files")
        allowed, denied = (job("Upload")(key=key).enqueue() for key in "ab")
        stack.drain()
        assert allowed.status().state == "succeeded"
        assert "tool.erelong.rights" in denied.status().errors[0].message


def results(stack):
    stack.drain()
    return [erelong.find(record.id).status().result for record in stack.ledger.records()]


def test_an_upload_that_matches_a_trigger_becomes_a_job(app):
    app.configure(UPLOADS, THUMBNAIL)
    key = 'photos/a", "job": "Other" <x> \\ é.png'
    with local_stack() as stack:
        s3 = boto3.client("s3")
        s3.create_bucket(Bucket="files")
        for name in (key, "notes/a.txt"):
            s3.put_object(Bucket="files", Key=name, Body=b"abc")
        s3.delete_object(Bucket="files", Key=key)
        [detail] = results(stack)
    assert (detail["bucket"]["name"], detail["object"]["key"]) == ("files", key)
    assert detail["object"]["size"] == 3


def test_a_trigger_hears_its_own_bus_only(app):
    pattern = """pattern = '{"source": ["shop"]}'"""
    app.configure(f"[tool.erelong.triggers.t]\njob = 'Thumbnail'\nbus = 'b'\n{pattern}", THUMBNAIL)
    with local_stack() as stack:
        stack.put_event({"source": "shop", "detail": {"n": 1}})
        stack.put_event({"source": "shop", "detail": {"n": 2}}, bus="b")
        entry = {"Source": "shop", "DetailType": "x", "Detail": '{"n": 3}', "EventBusName": "b"}
        boto3.client("events").put_events(Entries=[entry])
        assert sorted(one["n"] for one in results(stack)) == [2, 3]


def test_an_event_that_eventbridge_could_not_deliver_is_kept_and_alerted(app):
    app.configure(UPLOADS, THUMBNAIL)
    with local_stack() as stack:
        [target] = stack.template.properties("UploadsTrigger")["Targets"]
        assert target["DeadLetterConfig"]["Arn"].endswith(":local-dead-letters")
        event = json.dumps({"version": "0", "id": "1", "source": "aws.s3", "detail": {"k": "v"}})
        boto3.client("sqs").send_message(QueueUrl=stack.queue_url(None), MessageBody=event)
        stack.drain()
        [record] = stack.ledger.records()
        assert (record.state, len(stack.alerts)) == ("dead", 1)
        assert json.loads(bytes(record.data)) == {"body": event}


def test_a_trigger_with_no_such_class_is_refused(app):
    app.configure(UPLOADS, THUMBNAIL.replace("Thumbnail", "Thumbnails"))
    with pytest.raises(erelong.NotConfigured, match="Did you mean 'Thumbnails'"), local_stack():
        pass
    assert "triggers.uploads.job: nothing in" in app.run("build", code=1)


@pytest.mark.parametrize(("setting", "queue"), [("", "heavy"), ("queue = 'slow'", "slow")])
def test_a_triggers_job_runs_on_its_classs_queue_unless_the_trigger_names_one(app, setting, queue):
    slow = "queues.heavy.timeout = 900\nqueues.slow.timeout = 900"
    jobs = THUMBNAIL.replace("(Job)", "(Job, queue='heavy', timeout=800)")
    app.configure(slow + UPLOADS + setting, jobs)
    detail = {"object": {"key": "photos/a"}}
    with local_stack() as stack:
        stack.put_event({"source": "aws.s3", "detail-type": "Object Created", "detail": detail})
        assert results(stack) == [detail]
        assert [record.queue for record in stack.ledger.records()] == [queue]


def test_secrets_are_read_with_the_rights_that_the_settings_give(app):
    app.configure(f"""
        [tool.erelong.secrets]
        USER_NAME = "{SECRET}#user"
        PORT = "{SECRET}#port"
        TOKEN = "{PARAMETER}"
    """)
    with local_stack() as stack:
        store_secrets()
        for name in ("USER_NAME", "PORT", "TOKEN"):
            del os.environ[name]
        with stack.acting_as("JobsPolicy"):
            secrets.load()
        assert [os.environ[name] for name in ("USER_NAME", "PORT", "TOKEN")] == ["ann", "1", "t0k"]
        os.environ[secrets.VARIABLE] = json.dumps({"OTHER": f"{SECRET}#password"})
        with pytest.raises(erelong.NotConfigured, match=r"OTHER cannot .* key 'password'") as error:
            secrets.load()
        assert "ann" not in str(error.value).replace("cannot", "")


def store_secrets():
    boto3.client("secretsmanager").create_secret(
        Name="stripe", SecretString='{"user": "ann", "port": 1}'
    )
    boto3.client("ssm").put_parameter(Name="/acme/token", Value="t0k", Type="SecureString")


LOOK_UP = """
import importlib, sys
from erelong.execution import registry
module, _, name = sys.argv[1].rpartition(".")
assert callable(getattr(importlib.import_module(module), name))
registry.load()  # as the failure function and the scheduler do when they need a class
print(sys.modules["acme.jobs"].AT_IMPORT["TOKEN"])
"""


@pytest.mark.slow
def test_every_function_and_the_worker_load_secrets_before_the_app(app):
    app.configure(f"stack = 'shop'\nenv.HOST = 'db'\nsecrets.TOKEN = '{PARAMETER}'")
    with local_stack(real_time=True, name="shop") as stack, endpoint.serving(stack) as aws:
        store_secrets()
        for name, function in stack.functions.properties.items():
            variables = {**stack.functions.variables(name), **aws, "ERELONG_JOBS": "acme.jobs"}
            variables["PYTHONPATH"] = os.pathsep.join([PYTHONPATH, "src"])
            del variables["TOKEN"]
            command = [sys.executable, "-c", LOOK_UP, function["Handler"]]
            assert subprocess.check_output(command, env=variables, text=True) == "t0k\n"
        handle = job("Report")().enqueue()
        del os.environ["TOKEN"], os.environ["HOST"], aws["ERELONG_STACK"]
        worker = Command("work", "--processes", 1, cwd=app.root / "src/acme", **aws)
        try:
            seen = eventually(lambda: handle.status().result or worker.poll())
        finally:
            worker.end()
        assert (seen["TOKEN"], seen["HOST"]) == ("t0k", "db"), worker.output


@pytest.mark.slow
def test_dev_serves_the_projects_jobs_and_queues(app):
    app.configure("queues.heavy.memory = 4096")
    dev = Command("dev", "--port", 0, "--aws-port", 0, "--dashboard-port", 0, cwd=app.root)
    try:
        dev.says(f"PYTHONPATH={app.root / 'src'}")
        dev.says("Report")
        app.write({"src/acme/jobs/more.py": THUMBNAIL})
        dev.says("Report, Thumbnail")
    finally:
        dev.end()
