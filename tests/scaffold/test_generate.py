"""`erelong generate job`."""

import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from erelong import ErelongError
from erelong.cli.app import load
from erelong.scaffold import job
from processes import PYTHONPATH


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "functions/jobs").mkdir(parents=True)
    (tmp_path / "functions/jobs/__init__.py").touch()
    (tmp_path / "functions/jobs/old.py").write_text("class Billing: ...\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_generated_jobs_are_found_and_their_tests_pass(root):
    every_kind = [f"a_{kind}:{kind}" for kind in job._KINDS]
    for arguments in (
        ["guests_cleanup"],
        ["Everything", *every_kind, "ids:list[uuid]", "queue", "count:integer", "--queue", "low"],
        ["test_mail", "date:date", "day:date"],
    ):
        result = CliRunner().invoke(load(), ["generate", "job", *arguments])
        assert result.exit_code == 0, result.exception
    (root / "tests/test_found.py").write_text(
        "from erelong.execution import registry\n"
        "registry.load('jobs')\n"
        "def test_found():\n"
        "    assert registry.find('GuestsCleanup') and registry.find('Everything').queue == 'low'\n"
    )

    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "erelong.testing.plugin"],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([PYTHONPATH, "functions"]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )

    assert tests.stdout.splitlines()[-1].startswith("4 passed"), tests.stdout


@pytest.mark.parametrize(
    ("name", "module", "cls"),
    [
        ("guests_cleanup", "guests_cleanup", "GuestsCleanup"),
        ("GuestsCleanup", "guests_cleanup", "GuestsCleanup"),
        ("guests-cleanup", "guests_cleanup", "GuestsCleanup"),
        ("GUESTS_CLEANUP", "guests_cleanup", "GuestsCleanup"),
        ("SendHTTPPing", "send_http_ping", "SendHTTPPing"),
        ("sync_s3", "sync_s3", "SyncS3"),
    ],
)
def test_a_name_may_be_written_in_any_usual_case(root, name, module, cls):
    job.create(root, name, (), None)

    assert f"class {cls}(Job):" in (root / f"functions/jobs/{module}.py").read_text()


@pytest.mark.parametrize(
    ("name", "fields", "queue", "problem"),
    [
        ("../outside", (), None, "cannot name a job"),
        ("2fa", (), None, "cannot name a job"),
        ("two words", (), None, "cannot name a job"),
        ("import", (), None, "meaning of its own"),
        ("job", (), None, "meaning of its own"),
        ("old", (), None, "functions/jobs/old.py exists"),
        ("billing", (), None, "old.py has a Billing"),
        ("fine", ("user-id:int",), None, "cannot name a field"),
        ("fine", ("perform:int",), None, "is taken"),
        ("fine", ("a", "a"), None, "is taken"),
        ("fine", ("a:flaot",), None, "Did you mean 'float'"),
        ("fine", (), 'a"b', "queue must be"),
    ],
)
def test_what_cannot_work_is_refused_and_nothing_is_written(root, name, fields, queue, problem):
    before = files(root)

    with pytest.raises(ErelongError, match=problem):
        job.create(root, name, fields, queue)

    assert files(root) == before


def test_an_existing_test_is_not_overwritten(root):
    (root / "tests").mkdir()
    (root / "tests/test_fine.py").write_text("mine")
    before = files(root)

    with pytest.raises(ErelongError, match=r"test_fine\.py exists"):
        job.create(root, "fine", (), None)

    assert files(root) == before


def test_outside_a_project_it_says_where_to_run_it(tmp_path):
    with pytest.raises(ErelongError, match="erelong init"):
        job.create(tmp_path, "fine", (), None)
