"""The command as its own process, which has no job code, against the served local stack."""

import os
import pty
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import erelong
from erelong import Job
from erelong.dev import endpoint

pytestmark = pytest.mark.slow

ERELONG = [sys.executable, "-m", "erelong"]


class Greet(Job, max_attempts=1):
    name: str

    def perform(self):
        raise ValueError(self.name)


@pytest.fixture
def env(stack):
    with endpoint.serving(stack) as variables:
        yield {
            **variables,
            "ERELONG_DEV_PORT": variables["AWS_ENDPOINT_URL"].rpartition(":")[2],
            "PYTHONPATH": str(Path(erelong.__file__).parents[1]),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }


def run(env, *words, without=(), **options):
    kept = {name: value for name, value in env.items() if name not in without}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*ERELONG, *words], env=kept, text=True, timeout=120, **options)


def test_local_outranks_the_environment_and_needs_no_job_code(stack, env):
    env |= {"ERELONG_STACK": "prod", "AWS_PROFILE": "prod", "PYTHONIOENCODING": "ascii"}
    job_id = run(env, "enqueue", "--local", "Greet", "name=Zoë").stdout.strip()
    stack.drain()
    assert "ValueError: Zo\\xeb" in run(env, "show", "--local", job_id).stdout.replace("ë", "\\xeb")
    assert run(env, "redrive", "--local", job_id).stdout == "Redrove 1 job.\n"


def test_a_profile_outranks_keys_in_the_environment(stack, env, tmp_path):
    (tmp_path / "config").write_text("[profile empty]\nregion = us-east-1\n")
    ran = run(env | {"AWS_CONFIG_FILE": str(tmp_path / "config")}, "queues", "--profile=empty")
    assert "Unable to locate credentials" in ran.stderr


@pytest.mark.parametrize(
    ("words", "without", "said"),
    [
        ([], ["ERELONG_STACK"], "Name a stack with --stack"),
        (["--stack=shpo"], [], "no Erelong stack named 'shpo'"),
        ([], ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "Give --profile"),
        ([], ["AWS_REGION", "AWS_DEFAULT_REGION"], "Give --region"),
        (["--profile=nobody"], [], "list-profiles"),
    ],
)
def test_a_stack_that_cannot_be_reached_is_one_short_error(env, words, without, said):
    ran = run(env, "redrive", "a", "b", *words, without=without)
    assert (ran.returncode, ran.stdout) == (3, "")
    assert said in ran.stderr
    assert len(ran.stderr.splitlines()) <= 2


def test_local_says_when_nothing_is_served(env):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ran = run(env | {"ERELONG_DEV_PORT": str(unused.getsockname()[1])}, "queues", "--local")
    assert (ran.returncode, "Start `erelong dev`" in ran.stderr) == (3, True)


def test_a_closed_pipe_ends_it_quietly(env):
    reader, writer = os.pipe()
    os.close(reader)
    ran = run(env, "classes", stdout=writer)
    os.close(writer)
    assert ran.stderr == ""


def test_a_terminal_gets_a_progress_bar(env):
    handle = Greet(name="Ann").enqueue(delay=60)
    screen, terminal = pty.openpty()
    ran = run(env | {"TERM": "xterm"}, "cancel", handle.id, stderr=terminal)
    os.close(terminal)
    drawn = os.read(screen, 65536)
    os.close(screen)
    assert (ran.stdout, b"1/1" in drawn) == ("Cancelled 1 job.\n", True)


def test_starting_imports_nothing_heavy(env):
    code = "import sys, erelong.cli.app as app; app.load(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split()
    assert not {"botocore", "moto", "apprise", "aws_lambda_powertools", "rich"} & set(loaded)


def test_importing_erelong_gives_a_consumer_the_smoke_probes(env):
    code = "from erelong.execution import registry; print(*registry._specs)"
    names = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split()
    assert {"erelong.Probe", "erelong.DyingProbe"} <= set(names)
