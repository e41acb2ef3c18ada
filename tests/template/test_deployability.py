"""template.yaml as CloudFormation receives it, and its state machine on a real engine."""

import copy
import json
import time
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from moto.core.config import default_user_config

from erelong import Job, State
from erelong.engine import windows
from erelong.model import bounds
from erelong.project.documents import parse
from erelong.testing import local_stack
from erelong.util import clock
from projects import app_in
from templates import ALL_ON, EVERY_SETTING, TEMPLATE

pytestmark = pytest.mark.slow


class Later(Job):
    def perform(self):
        return time.time()


@pytest.fixture(autouse=True)
def _region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")


def translated(text):
    from samtranslator.parser.parser import Parser
    from samtranslator.translator.translator import Translator

    source = copy.deepcopy(parse(text.encode()))
    source["Globals"]["Function"]["CodeUri"] = "s3://artifacts/functions"
    source["Resources"]["Library"]["Properties"]["ContentUri"] = "s3://artifacts/library"
    return Translator({}, Parser()).translate(source, {})


def findings(text, parameters):
    from cfnlint import api
    from cfnlint.context import ParameterSet

    declared = parse(text.encode())["Parameters"]
    typed = {
        name: value.replace(" ", "").split(",") if "List" in declared[name]["Type"] else value
        for name, value in parameters.items()
    }
    values = ParameterSet(source=None, parameters=typed)
    config = {"parameters": [values], "include_checks": ["I"], "ignore_checks": ["I3011"]}
    return [
        f"{m.rule.id} {m.message}" for m in api.lint(json.dumps(translated(text)), config=config)
    ]


@pytest.mark.parametrize("parameters", [{}, ALL_ON], ids=["defaults", "all on"])
def test_the_translated_template_lints_clean(parameters):
    assert findings(TEMPLATE.read_text(), parameters) == []


def test_the_template_of_every_setting_lints_clean(tmp_path):
    with app_in(tmp_path) as app:
        app.configure(EVERY_SETTING)
        found = findings(app.run("synth"), {})
    assert [one for one in found if not one.startswith("I3042")] == []  # ARNs as users write them


def test_all_on_sets_every_parameter():
    assert ALL_ON.keys() == parse(TEMPLATE.read_bytes())["Parameters"].keys()


def test_the_linter_sees_a_bad_enum_a_cycle_an_unknown_action_and_a_bad_value():
    text = (
        TEMPLATE.read_text()
        .replace("LogFormat: JSON", "LogFormat: YAML", 1)
        .replace("Resource: !Ref Timer", "Resource: !GetAtt Consumer.Arn", 1)
        .replace("Action: s3:ListBucket", "Action: s3:ListObjects", 1)
    )
    found = "\n".join(findings(text, {**ALL_ON, "LogRetentionDays": "13"}))
    for problem in ("'YAML'", "Circular", "listobjects", "'13'"):
        assert problem in found


def test_every_route_needs_iam():
    resources = translated(TEMPLATE.read_text())["Resources"]
    api = resources["Api"]["Properties"]["Body"]
    routes = [route for path in api["paths"].values() for route in path.values()]
    assert {json.dumps(route["security"]) for route in routes} == {'[{"AWS_IAM": []}]'}
    scheme = api["components"]["securitySchemes"]["AWS_IAM"]
    assert scheme["x-amazon-apigateway-authtype"] == "awsSigv4"
    assert "AWS::Lambda::Url" not in {resource["Type"] for resource in resources.values()}


@pytest.fixture
def utc(monkeypatch):
    """moto's engine reads a timestamp as local time."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def test_the_state_machine_wakes_a_job_on_motos_own_engine(utc, monkeypatch):
    # These make three seconds a long wait, in a window of one second.
    monkeypatch.setattr(bounds, "MAX_SQS_DELAY", 2 * clock.SECOND)
    for name, value in {"_WIDTHS": (clock.SECOND,), "_LEAD": 0, "SKEW": 0}.items():
        monkeypatch.setattr(windows, name, value)
    with local_stack(real_time=True) as stack:
        monkeypatch.setitem(default_user_config["stepfunctions"], "execute_state_machine", True)
        stack.gate.prepare()
        due = datetime.now(UTC) + timedelta(seconds=3)
        handle = Later().enqueue(at=due)
        states, end = boto3.client("stepfunctions"), time.monotonic() + 60

        def statuses():
            found = states.list_executions(stateMachineArn=stack.settings["timer"])
            return {execution["status"] for execution in found["executions"]}

        while handle.status().state is not State.SUCCEEDED or "RUNNING" in statuses():
            assert time.monotonic() < end
            stack.poller("default").poll()
            time.sleep(0.1)
        assert statuses() == {"SUCCEEDED"}
        assert handle.status().result >= due.timestamp()
