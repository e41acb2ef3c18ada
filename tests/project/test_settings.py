"""Reading `[tool.erelong]`, and the template that `erelong synth` makes of it."""

import re

import pytest

from erelong.project import documents, synth
from erelong.project.app import find
from templates import EVERY_SETTING, TEMPLATE

SECRET = "arn:aws:secretsmanager:us-east-1:123456789012:secret:stripe-AbCdEf"
TRIGGER = '[tool.erelong.triggers.up]\njob = "Report"\n'


def printed(app, *options):
    return documents.parse(app.run("synth", *options).encode())


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("memry = 512", "tool.erelong.memry is not a setting. Did you mean 'memory'?"),
        ("stage.live.memory = 512", "Did you mean 'stages'?"),
        ("queues.heavy.timout = 60", "queues.heavy.timout is not a setting. Did you mean 'timeo"),
        ("queues.heavy.timeout = 1801", "queues.heavy.timeout must be a whole number of seconds"),
        ("queues.heavy.memory = '8GB'", "queues.heavy.memory must be a whole number of megabytes"),
        ("queues.heavy.concurrency = 1", "from 2 to 1000, not 1"),
        ("queues.'a b' = {}", "The name of tool.erelong.queues.a b must be"),
        ("queues.gpu = {worker_only = true, memory = 512}", "gpu.memory is for Lambda"),
        (f"stack = '{'s' * 30}'\nqueues.{'q' * 50} = {{}}", "SQS takes 80"),
        ("queues = ['heavy']", "tool.erelong.queues must be a table"),
        ("memory = true", "tool.erelong.memory must be"),
        ("architecture = 'amd64'", 'must be "arm64" or "x86_64", not \'amd64\''),
        ("stack = 'my_app'", "tool.erelong.stack must be"),
        ("vpc.subnets = ['subnet-1']", "tool.erelong.vpc needs security_groups"),
        ("rights = [{actions = 'GetObject', resources = '*'}]", "rights.actions must be an IAM"),
        ("env.AWS_REGION = 'eu-west-1'", "env.AWS_REGION cannot be set, since Lambda sets it"),
        ("env.ERELONG_STACK = 'other'", "since Erelong sets it"),
        (f"env.LONG = '{'x' * 4000}'", "Lambda has room for"),
        (f"env.KEY = 'a'\nsecrets.KEY = '{SECRET}'", "KEY is in both"),
        ("alerts = 'ops'", "tool.erelong.alerts must be an address"),
        ("alerts = ['none', 'a@example.com']", 'both "none" and a channel'),
        ("log_retention_days = 13", "tool.erelong.log_retention_days must be one of 1, 3"),
        ("parameters.MemorSize = 512", "no parameter MemorSize. Did you mean 'MemorySize'?"),
        ("stages.live.memry = 512", "tool.erelong.stages.live.memry is not a setting"),
        ("stages.live.env = 3", "tool.erelong.stages.live.env must be a table"),
        (TRIGGER, "tool.erelong.triggers.up needs pattern"),
        (f"{TRIGGER}pattern.source = 'aws.s3'", "up.pattern.source must be a list"),
        (f"{TRIGGER}pattern.detail_type = ['x']", "Did you mean 'detail-type'?"),
        (f"{TRIGGER}pattern.source = ['x']\nqueue = 'lo'", "no queue 'lo'. Did you mean 'low'?"),
        (f"{TRIGGER}pattern.source = [{{prefx = 'a'}}]", "Did you mean 'prefix'?"),
        (f"{TRIGGER}pattern.source = [['a']]", "up.pattern.source must list values"),
        (f"{TRIGGER}pattern.'$or' = [{{id = 'a'}}, {{id = ['b']}}]", "$or.id must be a list"),
        ("django = 'a.dev'\nenv.DJANGO_SETTINGS_MODULE = 'a.live'", "Set only django"),
        ("env.KEY = '{{resolve:ssm:key}}'", "env.KEY cannot hold '{{resolve:'"),
        ('env.KEY = "a\\u0000"', "env.KEY cannot hold"),
        ("rights = [{actions = '*', resources = 'arn:photos'}]", "resources must be an ARN"),
        ("rights = [{actions = '*', resources = 'arn:aws:s3:::${AWS::Region}'}]", "out in full"),
        (f"vpc = {{subnets = 'subnet-1', security_groups = {['sg-1'] * 6}}}", "5 at most"),
        ("stages.default.memory = 512", '"default" stands for the main settings'),
        ("recurring = true\nparameters.RecurringJobs = 'disabled'", "RecurringJobs differ"),
        ("memory = 512.5", "tool.erelong.memory must be a whole number"),
        ("memory = ", "pyproject.toml cannot be read as TOML"),
    ],
)
def test_a_mistake_is_refused_by_name_before_anything_is_built(app, settings, problem):
    app.configure(settings)
    assert problem in app.run("build", code=1)
    assert not (app.root / ".erelong").exists()


@pytest.mark.parametrize("page", ["settings", "django"])
def test_the_docs_settings_are_taken(app, page):
    text = (TEMPLATE.parent / f"docs/{page}.md").read_text()
    blocks = re.findall(r"(?s)```toml\n(.*?)```", text)
    assert blocks
    for block in blocks:
        app.write({"pyproject.toml": block})
        assert "Ledger" in printed(app)["Resources"]


def test_a_secret_pasted_in_place_of_its_arn_is_not_repeated(app):
    app.configure("secrets.STRIPE_KEY = 'sk_live_1234'")
    said = app.run("synth", code=1)
    assert "secrets.STRIPE_KEY must be the ARN" in said
    assert "sk_live" not in said


def test_settings_read_the_same_however_the_file_was_saved(app):
    app.configure("jobs_at_once = 3\nalerts = ['a@example.com']")
    clean, path = printed(app), app.root / "pyproject.toml"
    text = path.read_text().replace("jobs_at_once", "jobs-at-once").replace("['a@", "'a@")
    path.write_text(text.replace("com']", "com'"), "utf-8-sig", newline="\r\n")
    assert printed(app) == clean


def test_text_stays_text_in_the_template(app):
    values = ["1e3", "08", "no", "${Ledger}", "!Ref x", 'a "b"\n: ü #', ""]
    app.configure("\n".join(f"env.V{n} = '''{text}'''" for n, text in enumerate(values)))
    variables = printed(app)["Globals"]["Function"]["Environment"]["Variables"]
    assert [variables[f"V{n}"] for n in range(len(values))] == values


def test_a_number_in_a_variable_keeps_its_spelling_and_one_in_a_pattern_its_value(app):
    tests = "[{ numeric = ['>', 1.50] }]"
    app.configure(f"env.API = 3.10\n{TRIGGER}pattern.'$or' = [{{id = {tests}}}, {{id = [1]}}]")
    template = printed(app)
    assert template["Globals"]["Function"]["Environment"]["Variables"]["API"] == "3.10"
    pattern = template["Resources"]["UpTrigger"]["Properties"]["EventPattern"]
    assert pattern == {"$or": [{"id": [{"numeric": [">", 1.5]}]}, {"id": [1]}]}


def test_a_secret_that_rds_manages_is_taken(app):
    arn = SECRET.replace("stripe", "rds!db-0a1b")
    app.configure(f"secrets.PASSWORD = '{arn}#password'")
    policy = printed(app)["Resources"]["JobsPolicy"]["Properties"]["PolicyDocument"]
    assert arn in policy["Statement"][0]["Resource"]


def test_a_stage_can_leave_a_heavy_queue_to_workers(app):
    app.configure("queues.heavy.memory = 8192\nstages.staging.queues.heavy.worker_only = true")
    heavy = [name for name in printed(app, "--stage", "staging")["Resources"] if "Heavy" in name]
    assert heavy == ["HeavyQueue"]


def test_synth_does_not_pass_over_a_misspelt_table(app):
    app.write({"pyproject.toml": "[tools.erelong]\nmemory = 512"})
    assert "has [tool.erelong]" in app.run("synth", code=1)


def test_no_setting_changes_what_would_replace_stored_jobs(app):
    app.configure(EVERY_SETTING)
    before, after = documents.load(TEMPLATE), printed(app)
    for kind in ("SQS::Queue", "DynamoDB::Table", "S3::Bucket", "Serverless::StateMachine"):
        for name, resource in documents.of_type(before, f"AWS::{kind}").items():
            for one in (resource, after["Resources"][name]):
                one["Properties"].pop("VisibilityTimeout", None)
            assert after["Resources"][name] == resource
    assert after == documents.parse(documents.dump(after).encode())


def test_queues_whose_names_look_alike_keep_apart_whatever_their_order(app):
    names = ["bulk_mail", "bulk-mail", "BulkMail", "bulkmail", "dead_letter", "2", "_"]
    made = []
    for order in (names, names[::-1]):
        app.configure("\n".join(f"queues.{name}.memory = 512" for name in order))
        made.append(printed(app)["Resources"])
    assert made[0] == made[1]
    assert len(documents.of_type({"Resources": made[0]}, "AWS::SQS::Queue")) == 4 + len(names)


def test_the_architecture_reaches_the_functions_and_the_layer(app):
    app.configure("architecture = 'x86_64'")
    assert "arm64" not in app.run("synth")


def test_a_stage_inherits_the_main_settings_and_has_its_own_stack(app):
    app.configure(f"""
        stack = "shop"
        env = {{ HOST = "live", DEBUG = false }}
        secrets.KEY = "{SECRET}"
        queues.heavy = {{ memory = 8192, timeout = 900 }}
        [tool.erelong.stages.staging]
        env = {{ HOST = "staging", KEY = "test" }}
        queues.heavy.memory = 512
    """)
    template = printed(app, "--stage", "staging")
    variables = template["Globals"]["Function"]["Environment"]["Variables"]
    assert [variables[name] for name in ("HOST", "DEBUG", "KEY")] == ["staging", "false", "test"]
    assert SECRET not in str(template)
    heavy = template["Resources"]["HeavyConsumer"]["Properties"]
    assert (heavy["MemorySize"], heavy["Timeout"]) == (512, 900)
    assert find().at("staging").stack == "shop-staging"
    assert find().deployed_as("shop-staging", None).stage == "staging"
    assert "Did you mean 'staging'?" in app.run("synth", "--stage", "stagin", code=1)
    said = app.run("work", "--stage", "staging", "--stack", "shop", code=1)
    assert "is shop-staging, not shop" in said


def test_each_alert_channel_is_subscribed(app):
    channels = ["a@example.com", "b@example.com", "https://pager.example.com/x@y"]
    app.configure(f"alerts = {channels}")
    template = printed(app)
    subscriptions = documents.of_type(template, "AWS::SNS::Subscription").values()
    assert [
        (one["Properties"]["Protocol"], one["Properties"]["Endpoint"]) for one in subscriptions
    ] == [
        ("email", {"Ref": "AlertEmail"}),
        ("email", channels[0]),
        ("email", channels[1]),
        ("https", channels[2]),
    ]
    assert synth.parameter_values(template)["AlertEmail"] == ""

    app.configure(f"alerts = {channels[1:]}")
    fewer = documents.of_type(printed(app), "AWS::SNS::Subscription")
    assert len(fewer) == 3
    assert fewer.items() <= documents.of_type(template, "AWS::SNS::Subscription").items()


def test_settings_apply_to_the_projects_own_template_and_not_to_another(app):
    app.configure("queues.heavy.memory = 4096")
    app.write({"template.yaml": "Resources: {Site: {Type: AWS::S3::Bucket}}"})
    assert "Site" not in printed(app)["Resources"]
    own = TEMPLATE.read_text().replace("\nResources:", "\nResources:\n  Site: {Type: A::B::C}")
    app.write({"template.yaml": own})
    assert {"Site", "HeavyConsumer"} <= printed(app)["Resources"].keys()


def test_a_mapping_in_the_projects_own_template_can_name_its_function_by_arn(app):
    app.configure("queues.low.memory = 512")
    own = TEMPLATE.read_text().replace("Name: !Ref Consumer", "Name: !GetAtt Consumer.Arn")
    app.write({"template.yaml": own})
    resources = printed(app)["Resources"]
    assert resources["LowMapping"]["Properties"]["FunctionName"] == {"Ref": "LowConsumer"}
    assert resources["LowConsumer"]["Properties"]["MemorySize"] == 512


def test_a_resource_with_no_type_is_refused_by_name(app):
    app.configure()
    own = TEMPLATE.read_text().replace("\nResources:", "\nResources:\n  Site:")
    app.write({"template.yaml": own})
    assert "Site is not a resource with a Type" in app.run("synth", code=3)
