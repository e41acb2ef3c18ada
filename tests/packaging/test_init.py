import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from erelong import ErelongError
from erelong.project import app
from erelong.scaffold import project

TOP = Path(__file__).parents[2]
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHONPATH", "PYTEST_", "MAKE", "MFLAGS", "ARGS"))
}


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_the_wheel_holds_what_init_copies():
    settings = tomllib.loads((TOP / "pyproject.toml").read_text())
    shipped = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert shipped == {path: f"erelong/_project/{path}" for path in shipped}
    for path in map(Path, (*project.COPIED, "template.yaml", "requirements/sam.txt")):
        assert any(path.is_relative_to(one) for one in shipped), path


@pytest.mark.parametrize(
    ("folder", "stack"), [("My_App 2", "my-app-2"), ("3d", "jobs-3d"), ("工作", "jobs")]
)
def test_a_project_gets_a_stack_name_that_aws_takes(tmp_path, folder, stack):
    project.create(tmp_path / folder)
    made = app.read(tmp_path / folder)
    assert [made.stack, made.at("staging").stack] == [stack, f"{stack}-staging"]
    assert made.template == TOP / "template.yaml"
    assert made.source == tmp_path / folder / "functions"


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    with pytest.raises(ErelongError, match="not an empty folder"):
        project.create(tmp_path)
    assert (tmp_path / "Makefile").read_text() == "mine"


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed to a repository of its own."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=TOP).splitlines():
        if (TOP / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, tmp_path / "source" / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (("init",), ("add", "."), (*identity, "commit", "-m", "All")):
        run("git", *command, cwd=tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("how", ["wheel", "git"])
def test_a_clean_install_makes_a_project_that_works(tmp_path, repository, how):
    if how == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=repository)
        origin = next(repository.glob("dist/*.whl")).as_uri()
    else:
        origin = f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "clean")
    run(tmp_path / "clean/bin/pip", "install", "--no-compile", f"erelong[cli] @ {origin}")
    run(tmp_path / "clean/bin/erelong", "init", "myapp", cwd=tmp_path)
    shutil.rmtree(tmp_path / "clean")
    new = tmp_path / "myapp"
    depends_on = (new / "requirements-dev.txt").read_text().strip()
    if how == "wheel":
        shutil.rmtree(repository)
        assert (new / depends_on.removesuffix("[dev]")).is_file()
    else:
        assert depends_on.endswith(
            f"{repository}@{run('git', 'rev-parse', '@', cwd=repository)[:40]}"
        )

    with (new / "functions/requirements.txt").open("a") as own:
        own.write("humanize==4.13.0\n")
    assert "Mails sent: 6. Alerts: 1." in run("make", "demo", cwd=new)
    run(new / ".venv/bin/erelong", "generate", "job", "guests_cleanup", cwd=new)
    assert "15 passed" in run("make", "test", cwd=new)
    run("make", "build", cwd=new)
    built = new / ".erelong/build"
    for path in (
        "library/python/erelong/py.typed",
        "app/jobs/guests_cleanup.py",
        "library/python/humanize",
    ):
        assert (built / path).exists()
    assert list(built.glob("library/python/msgspec/*313-aarch64*.so"))
