"""`erelong deploy` up to SAM, which a script stands in for here."""

import json
import os
import shlex
import sys

import boto3
import pytest

from erelong.deploy import build, library, tools
from erelong.project import documents
from erelong.testing import local_stack
from projects import app_in
from templates import TEMPLATE


def deployed_stacks(call, proceed):
    if call.service != "cloudformation":
        return proceed()
    if call.params["StackName"] == "older":
        values = {"JobsPackage": "jobs", "AlertEmail": "ops@example.com"}
        given = [{"ParameterKey": key, "ParameterValue": value} for key, value in values.items()]
        return {"Stacks": [{"StackStatus": "CREATE_COMPLETE", "Parameters": given}]}
    if call.params["StackName"] != "website":
        raise call.refusal("ValidationError", "The stack does not exist")
    return {"Stacks": [{"StackName": "website", "StackStatus": "CREATE_COMPLETE"}]}


@pytest.fixture
def app(tmp_path, monkeypatch):
    record = "import json, sys; json.dump(sys.argv[2:], open(sys.argv[1], 'w'))"
    sam = [sys.executable, "-c", record, str(tmp_path / "sam.json")]
    monkeypatch.setattr(tools, "sam", lambda: sam)
    monkeypatch.setattr(tools, "python", lambda: sys.executable)
    monkeypatch.setattr(library, "install", lambda *given: given[-1].mkdir(parents=True))
    with local_stack(real_time=True) as stack, app_in(tmp_path / "app") as made:
        stack.gate.middleware.append(deployed_stacks)
        made.given_to_sam = lambda: json.loads((tmp_path / "sam.json").read_text())
        yield made


def parameters(arguments):
    given = arguments[arguments.index("--parameter-overrides") + 1 :]
    return dict(shlex.split(one)[0].split("=", 1) for one in given if "=" in one)


def test_a_setting_that_is_removed_goes_back_to_its_default(app):
    app.configure("alerts = 'ops@example.com'\nmemory = 2048")
    assert "database connections" in app.run("deploy")
    first = parameters(app.given_to_sam())
    app.configure("alerts = 'none'")
    app.run("deploy")
    second = parameters(app.given_to_sam())
    assert second.keys() == documents.load(TEMPLATE)["Parameters"].keys()
    assert first | {"MemorySize": "1024"} == second != first


@pytest.mark.parametrize(("other", "kept"), [("ops@example.com",) * 2, ("chief@example.com", "")])
def test_an_address_that_was_deployed_as_a_parameter_keeps_its_subscription(app, other, kept):
    app.configure(f"stack = 'older'\nalerts = ['new@example.com', '{other}']")
    app.run("deploy")
    assert parameters(app.given_to_sam())["AlertEmail"] == kept
    built = (app.root / ".erelong/build/template.yaml").read_text()
    assert ("Endpoint: new@" in built, "Endpoint: ops@" in built) == (True, False)


def test_the_stage_names_the_stack_and_other_options_go_to_sam(app):
    app.configure("alerts = 'none'\nstages.live.region = 'eu-west-1'")
    app.run("deploy", "--stage", "live", "--s3-bucket", "builds", "--no-execute-changeset")
    given = " ".join(app.given_to_sam())
    for words in ("--stack-name acme-live", "--region eu-west-1", "builds --no-execute-changeset"):
        assert words in given
    assert "--resolve-s3" not in given


@pytest.mark.parametrize(
    ("settings", "options", "problem"),
    [
        ("", [], "Nobody would be told when a job dies"),
        ("alerts = 'chat'", [], "SSM has no URL under /erelong/acme/alerts/"),
        ("alerts = 'none'", ["--stack-name=other"], "Use tool.erelong.stack in place of"),
        ("alerts = 'none'", ["-t", "other.yaml"], "own template.yaml in place of -t"),
        ("alerts = 'none'", ["--config-env", "staging"], "Use --stage in place of"),
        ("alerts = 'none'\nstack = 'website'", [], "a stack named website that is not Erelong's"),
    ],
)
def test_an_unsafe_deploy_is_refused_before_the_build(app, settings, options, problem):
    app.configure(settings)
    assert problem in app.run("deploy", *options, code=1)
    assert not (app.root / ".erelong").exists()


def test_a_chat_is_a_channel_once_it_has_a_url(app):
    name, url = "/erelong/acme/alerts/team", "json://127.0.0.1"
    boto3.client("ssm").put_parameter(Name=name, Value=url, Type="SecureString")
    app.configure("alerts = 'chat'")
    app.run("deploy")
    assert app.given_to_sam()[0] == "deploy"


def test_a_failure_of_sam_is_the_commands_failure(app, monkeypatch):
    monkeypatch.setattr(tools, "sam", lambda: [sys.executable, "-c", "raise SystemExit(1)"])
    app.configure("alerts = 'none'")
    assert "SAM could not deploy acme" in app.run("deploy", code=1)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"src/acme/old.py": "print 'a'"}, "old.py"),
        ({"pyproject.toml": "[tool.erelong]\njobs = 'acme.jbos'"}, "names acme.jbos, which is not"),
    ],
)
def test_code_that_lambda_could_not_import_is_refused(app, files, problem):
    app.configure()
    app.write(files)
    assert problem in app.run("build", code=1)


def test_the_files_of_a_projects_own_resources_are_still_found(app):
    own = "\nResources:\n  Flow: {Type: A::B::C, Properties: {DefinitionUri: flows/a.json}}"
    app.configure()
    app.write({"template.yaml": TEMPLATE.read_text().replace("\nResources:", own)})
    app.run("build")
    built = app.root / build._FOLDER / "build"
    uri = documents.load(built / "template.yaml")["Resources"]["Flow"]["Properties"][
        "DefinitionUri"
    ]
    assert os.path.normpath(built / uri) == str(app.root / "flows/a.json")
