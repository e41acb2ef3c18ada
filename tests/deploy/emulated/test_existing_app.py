"""examples/sqlalchemy_app, from `erelong init` to `erelong destroy`, with no template of its own.

The tests share one stack's name, and run in order.
"""

import contextlib
import platform
import shutil
import sqlite3
import sys

import boto3
import pytest

from emulator.behaviour import Behaviour
from emulator.ministack import TOP
from emulator.stacks import PERILS, Stack, enqueue, reaches, run
from erelong import State
from erelong.store import backend

NAME = "invoicing"  # which `erelong init` takes from the project
UV = (sys.executable, "-m", "uv")
PINS = [f"--constraints={TOP}/requirements/{name}.txt" for name in ("dev", "check")]

CREATE_INVOICE = """
import sys
from invoicing import database, jobs

database.Base.metadata.create_all(database.engine)
print(jobs.create_invoice(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def database(aws, tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "invoices.sqlite3"
    boto3.client("secretsmanager").create_secret(Name="database", SecretString=f"sqlite:///{path}")
    aws.setenv("ERELONG_STACK", NAME)
    return path


def adopt(folder, erelong_url):
    """What a team does to its existing application."""
    shutil.copytree(TOP / "examples/sqlalchemy_app", folder, dirs_exist_ok=True)
    shutil.copy(PERILS, folder / "src/invoicing")
    with (folder / "src/invoicing/jobs.py").open("a") as jobs:
        jobs.write("\nfrom invoicing import perils\n")
    stack = Stack(NAME, folder, folder / ".venv/bin/python")
    run(*UV, "venv", "--python", sys.executable, cwd=folder)
    wanted = (f"erelong[cli] @ {erelong_url}", "--editable", ".")
    run(*UV, "pip", "install", "--python", stack.python, *PINS, *wanted, cwd=folder)

    pyproject = folder / "pyproject.toml"
    own = pyproject.read_text()
    stack.erelong("init")
    secret = boto3.client("secretsmanager").describe_secret(SecretId="database")["ARN"]
    with pyproject.open("a") as settings:
        settings.write(f'alerts = "ops@example.com"\nsecrets.DATABASE_URL = "{secret}"\n')
        # The emulator runs functions on this machine, and a crashed job waits for the timeout.
        settings.write(f'architecture = "{platform.machine().replace("aarch64", "arm64")}"\n')
        settings.write("timeout = 20\n")
    assert len(pyproject.read_text().removeprefix(own).strip().splitlines()) <= 10
    assert not (folder / "template.yaml").exists()
    return stack


def deploy(stack):
    said = stack.erelong("deploy", "--yes")
    backend.reset()
    return said


def invoice_is_rendered(stack, database, customer):
    url = f"sqlite:///{database}"
    job_id = run(stack.python, "-c", CREATE_INVOICE, customer, cwd=stack.folder, DATABASE_URL=url)
    reaches(job_id.strip())
    with contextlib.closing(sqlite3.connect(database)) as rows:
        [(xml,)] = rows.execute("SELECT xml FROM invoices WHERE customer = ?", [customer])
    return xml == f'<invoice customer="{customer}"/>'


@pytest.fixture(scope="module")
def deployed(database, repository, tmp_path_factory):
    run(*UV, "build", "--wheel", cwd=repository)
    [wheel] = (repository / "dist").glob("*.whl")
    stack = adopt(tmp_path_factory.mktemp("from-a-wheel"), wheel.as_uri())
    assert "allow for 800 database connections" in deploy(stack)
    return stack


def test_from_a_wheel_a_job_uses_the_secret_the_database_and_native_code(deployed, database):
    assert invoice_is_rendered(deployed, database, "Ann")


class TestTheApplicationsStack(Behaviour):
    pass


def test_a_change_of_settings_keeps_the_storage_and_its_jobs(deployed):
    waiting, storage = enqueue("Measure", delay=86_400), deployed.storage()
    with (deployed.folder / "pyproject.toml").open("a") as settings:
        settings.write("queues.heavy.memory = 2048\n")
    deploy(deployed)
    assert deployed.storage().items() > storage.items()
    deployed.erelong("run-now", waiting)
    reaches(waiting)
    reaches(enqueue("Measure", "heavy"))
    assert "allow for 850 database" in deployed.checks("doctor")["concurrency"]["detail"]


def test_from_a_git_url_a_stack_takes_up_the_jobs_of_one_that_was_destroyed(
    deployed, database, repository, tmp_path
):
    deployed.erelong("pause", "low")
    queued = enqueue("Measure", "low", text="x" * 100_000)
    scheduled, storage = enqueue("Measure", delay=86_400), deployed.storage()
    said = deployed.erelong("destroy", "--yes", ERELONG_STACK="")  # the settings name the stack
    assert "1 scheduled, 1 queued" in said
    assert (deployed.status(), deployed.storage()) == (None, storage)

    again = adopt(tmp_path, f"git+{repository.as_uri()}")
    deploy(again)
    assert again.storage() == storage
    assert invoice_is_rendered(again, database, "Bob")
    assert reaches(queued).result == 100_000
    reaches(scheduled, State.SCHEDULED)


def test_after_the_jobs_are_deleted_too_the_name_can_be_used_afresh(deployed, database):
    deployed.erelong("destroy", "--yes")
    deployed.erelong("destroy", "--delete-jobs", "--yes")
    assert (deployed.status(), deployed.storage()) == (None, {})

    deploy(deployed)
    assert deployed.status() == "CREATE_COMPLETE"
    assert invoice_is_rendered(deployed, database, "Cy")
