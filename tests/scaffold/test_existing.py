"""`erelong init` and `generate` in a project that exists."""

import subprocess
import sys

import pytest

from erelong.project import synth
from erelong.project.app import find
from processes import PYTHONPATH
from projects import JOBS, app_in
from templates import TEMPLATE

MANAGE = 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_.settings")'


@pytest.fixture
def app(tmp_path):
    with app_in(tmp_path / "My Shop") as made:
        yield made


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "text", [b"[project]\nname = 'acme' # ours", b"\xef\xbb\xbf[project]\r\nname = 'acme'\r\n"]
)
def test_init_only_adds_to_the_end_of_pyproject_and_only_once(app, text):
    app.write({"src/acme/__init__.py": "", "Makefile": "mine"})
    (path := app.root / "pyproject.toml").write_bytes(text)
    before = files(app.root)
    app.run("init")
    after = files(app.root)
    assert "already" in app.run("init")
    assert files(app.root) == after
    assert after.pop(path).startswith(before.pop(path))
    assert after == before
    assert (find().stack, find().jobs) == ("acme", ["acme.jobs"])


@pytest.mark.parametrize(
    ("layout", "source", "imports"),
    [
        ({"shop/__init__.py": "", "tests/test_a.py": ""}, ".", ["shop.jobs"]),
        ({"api/main.py": "", "shop/jobs.py": ""}, ".", ["shop.jobs"]),
        ({"src/shop/__init__.py": "", "src/shop/tasks.py": JOBS}, "src", ["shop.tasks"]),
        ({"main.py": ""}, ".", ["jobs"]),
        ({"src/index.js": "", "api/main.py": ""}, ".", ["api.jobs"]),
        ({"setup.cfg": "", "lib/my_shop/__init__.py": ""}, "lib", ["my_shop.jobs"]),
        ({"setup.cfg": "", "src/corp/shop/__init__.py": ""}, "src", ["corp.shop.jobs"]),
        ({"manage.py": MANAGE, "site_/settings.py": ""}, ".", ["erelong.django.start"]),
        ({"web/manage.py": MANAGE, "web/site_/settings.py": ""}, "web", ["erelong.django.start"]),
    ],
)
def test_init_finds_the_code(app, layout, source, imports):
    app.write(layout)
    app.run("init")
    assert (find().source, find().imports, find().stack) == (app.root / source, imports, "my-shop")


def test_init_inside_a_package_does_not_start_a_second_project(app):
    app.configure()
    before = files(app.root)
    assert "its project's folder" in app.run("init", "src/acme", code=1)
    assert files(app.root) == before


def test_a_django_projects_first_job_goes_in_its_first_app(app):
    app.write({"manage.py": MANAGE, "site_/settings.py": "", "shop/apps.py": ""})
    app.run("init")
    assert "Created shop/jobs/ship.py" in app.run("generate", "job", "ship")


def test_a_project_that_sam_deploys_keeps_its_stacks_and_parameters(app):
    stages = """
        version = 0.1
        [default.global.parameters]
        stack_name = "shop"
        region = "eu-west-1"
        [default.deploy.parameters]
        parameter_overrides = 'MemorySize=2048 AlertEmail="a@example.com" JobsPackage=jobs,more'
        [staging.global.parameters]
        stack_name = "shop-test"
        [staging.deploy.parameters]
        parameter_overrides = ["RecurringJobs=disabled"]
    """
    app.write({"samconfig.toml": stages, "template.yaml": TEMPLATE.read_text()})
    app.write({"functions/jobs/__init__.py": "", "functions/consumer.py": ""})
    app.run("init")
    main, staging = find(), find().at("staging")
    assert (main.stack, main.settings.region, staging.stack) == ("shop", "eu-west-1", "shop-test")
    names = ("MemorySize", "AlertEmail", "JobsPackage", "RecurringJobs")
    assert [
        [synth.parameter_values(synth.template(stage))[name] for name in names]
        for stage in (main, staging)
    ] == [["2048", "a@example.com", "jobs,more", "enabled"], ["1024", "", "jobs", "disabled"]]
    assert (
        synth.template(main)["Resources"]["Consumer"]["Properties"]["Handler"] == "consumer.handler"
    )


def test_a_generated_job_is_tested_from_the_source_and_not_an_installed_copy(app, tmp_path):
    app.write({"pyproject.toml": "[project]\nname = 'acme'", "src/acme/__init__.py": ""})
    (tmp_path / "acme.py").write_text("raise ImportError('stale')")
    app.run("init")
    assert "Created src/acme/jobs/tidy_up.py" in app.run("generate", "job", "tidy_up")
    with (app.root / "pyproject.toml").open("a") as settings:
        settings.write("stages.local.env.HOST = 'localhost'")
    app.write({"src/acme/__init__.py": "import os\nassert os.environ['HOST'] == 'localhost'"})
    command = [sys.executable, "-m", "pytest", "-q", "-p", "erelong.testing.plugin"]
    path = {"PYTHONPATH": f"{tmp_path}:{PYTHONPATH}"}
    assert "1 passed" in subprocess.run(command, env=path, capture_output=True, text=True).stdout
