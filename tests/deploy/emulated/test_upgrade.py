"""This repository's stack, through plain SAM: deployed at 0.1.0, upgraded, used and destroyed.

The tests share one stack, and run in order.
"""

import json
import platform
import re
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest

from emulator.behaviour import Behaviour
from emulator.ministack import TOP
from emulator.stacks import PERILS, Stack, reaches, run
from erelong import State

RELEASE = "10e94da"  # 0.1.0
NAME = "upgraded"

# Run by the old release's own library.
ENQUEUE = """
import json, sys
import erelong
from perils import FailsOnce, Limited, Measure, NeedsAFile

handles = {
    "paused": Measure().enqueue(queue="low"),
    "large": Measure(text="x" * 100_000).enqueue(queue="low"),
    "limited": Limited(seconds=0).enqueue(queue="low"),
    "chain": erelong.chain(Measure().set(queue="low"), Measure()).enqueue(),
    "long wait": Measure().enqueue(delay=86_400),
    "left waiting": Measure().enqueue(delay=30 * 86_400),
    "retrying": FailsOnce().enqueue(),
    "dead": NeedsAFile(path=sys.argv[1]).enqueue(),
}
print(json.dumps({name: getattr(one, "links", [one])[-1].id for name, one in handles.items()}))
"""


def deploy(folder):
    """The emulator runs functions on this machine, so they are built for it."""
    shutil.copy(PERILS, folder / "functions/jobs")
    template, machine = folder / "template.yaml", platform.machine()
    if machine == "x86_64":
        template.write_text(template.read_text().replace("arm64", machine))
    run("sam", "build", cwd=folder, ARCH=machine)
    options = ["--stack-name", NAME, "--no-confirm-changeset"]
    options += ["--parameter-overrides", "FunctionTimeout=30"]
    run("sam", "deploy", *options, cwd=folder)


@pytest.fixture(scope="module")
def before(aws, tmp_path_factory):
    """The old stack, with jobs waiting in every way."""
    aws.setenv("ERELONG_STACK", NAME)
    old = Stack(NAME, tmp_path_factory.mktemp("old"), Path(sys.executable))
    run("git", "archive", "--output", old.folder / "release.tar", RELEASE, cwd=TOP)
    run("tar", "-xf", "release.tar", cwd=old.folder)
    deploy(old.folder)
    library = {"PYTHONPATH": str(old.folder / "shared")}
    old.erelong("pause", "low", **library)
    needed = old.folder / "needed"
    jobs = json.loads(
        run(old.python, "-c", ENQUEUE, needed, cwd=old.folder / "functions/jobs", **library)
    )
    reaches(jobs["retrying"], State.RETRYING)
    reaches(jobs["dead"], State.DEAD)
    time.sleep(1)  # so that whatever is created from now on has a later time
    return SimpleNamespace(jobs=jobs, needed=needed, storage=old.storage())


@pytest.fixture(scope="module")
def deployed(before, repository):
    deploy(repository)
    return Stack(NAME, repository, Path(sys.executable))


def test_the_upgrade_replaces_no_table_bucket_or_queue(before, deployed):
    assert deployed.status() == "UPDATE_COMPLETE"
    assert len(before.storage) == 6
    assert deployed.storage() == before.storage


def test_the_jobs_that_were_waiting_succeed(before, deployed):
    jobs = before.jobs
    before.needed.touch()
    deployed.erelong("resume", "low")
    deployed.erelong("run-now", jobs["long wait"], jobs["retrying"])
    deployed.erelong("redrive", jobs["dead"])
    ended = {name: reaches(job_id) for name, job_id in jobs.items() if name != "left waiting"}
    assert (ended["large"].result, ended["retrying"].attempts) == (100_000, 2)


class TestTheUpgradedStack(Behaviour):
    pass


def test_destroy_asks_and_then_finishes_despite_a_long_wait_and_an_attached_policy(deployed):
    iam, policy = boto3.client("iam"), deployed.resources()["EnqueuePolicy"]
    iam.create_role(RoleName="web", AssumeRolePolicyDocument=json.dumps({"Statement": []}))
    iam.attach_role_policy(RoleName="web", PolicyArn=policy)

    said = deployed.erelong("destroy", "--delete-jobs", stdin="n\n", code=1)
    assert "1 scheduled" in said
    assert re.search(r"waits to stop: [1-9]", said)
    assert said.count("role ") == said.count("role  web") == 1
    assert deployed.status() == "UPDATE_COMPLETE"

    deployed.erelong("destroy", "--delete-jobs", stdin="y\n")
    assert (deployed.status(), deployed.storage()) == (None, {})
    assert iam.list_attached_role_policies(RoleName="web")["AttachedPolicies"] == []
