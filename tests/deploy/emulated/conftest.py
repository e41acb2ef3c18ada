"""`make test-deploy` runs these. They need a package index, and prove nothing about AWS itself."""

import os
import shutil

import boto3
import pytest

from emulator import ministack
from emulator.ministack import TOP
from emulator.stacks import run
from erelong.store import backend

collect_ignore_glob = [] if "MINISTACK" in os.environ else ["test_*.py"]

pytest.register_assert_rewrite("emulator.behaviour")


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    """Points this process, and every one that it starts, at an emulator of its own."""
    with (
        ministack.running(tmp_path_factory.mktemp("ministack")) as variables,
        pytest.MonkeyPatch.context() as patch,
        backend.using(None),
    ):
        for name in list(os.environ):
            if name.startswith(("AWS_", "ERELONG_", "PYTHONPATH", "MAKEFLAGS")):
                patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setattr(boto3, "DEFAULT_SESSION", None)
        yield patch


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=TOP)
    for name in listed.split("\0"):
        if (TOP / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, folder / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Snapshot"]):
        run("git", *author, *command, cwd=folder)
    return folder
