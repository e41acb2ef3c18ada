"""`erelong dev` as a real process."""

import json
import re
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from processes import PYTHONPATH, Command, eventually

pytestmark = pytest.mark.slow

JOBS = """
import logging, pathlib, time
from erelong import Cron, Fail, Job

class Greet(Job):
    name: str
    def perform(self):
        print("hello", self.name[:5])
        logging.getLogger(__name__).info("greeted")

class Slow(Job):
    def perform(self):
        while not pathlib.Path("release").exists():
            time.sleep(0.02)

class Doomed(Job):
    def perform(self):
        raise Fail("out of paper")
"""
ANY_PORTS = ("--port", 0, "--aws-port", 0, "--dashboard-port", 0)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "functions/jobs").mkdir(parents=True)
    path = tmp_path / "functions/jobs/__init__.py"
    path.write_text(JOBS)
    return path


@pytest.fixture
def run(tmp_path, source):
    commands = []

    def start(*arguments, **variables):
        commands.append(Command(*arguments, cwd=tmp_path, **variables))
        return commands[-1]

    yield start
    for command in commands:
        command.end()


def serve(run, *options):
    dev = run("dev", *ANY_PORTS, *options)
    dev.says("until Ctrl-C")
    dev.api, dev.pages = re.findall(r"(?:HTTP API|Dashboard) +(\S+)", dev.output)
    dev.variables = dict(re.findall(r"export (\w+)=(\S+)", dev.output))
    dev.port = dev.variables["AWS_ENDPOINT_URL"].rpartition(":")[2]
    return dev


def fetch(url, body=None, **headers):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read().decode()


def post(dev, job, **more):
    return json.loads(fetch(dev.api, {"job": job, **more}))["id"]


def test_jobs_come_by_http_from_an_app_and_from_the_cli_while_one_is_slow(run, tmp_path):
    dev = serve(run)
    slow = post(dev, "Slow")
    dev.says(f"running    Slow {slow}")

    post(dev, "Greet", data={"name": "curl"}, delay=1)
    app = "from jobs import Greet; Greet(name='large' * 20_000).enqueue()"
    variables = {**dev.variables, "PYTHONPATH": PYTHONPATH, "AWS_EC2_METADATA_DISABLED": "true"}
    subprocess.run([sys.executable, "-c", app], cwd=tmp_path / "functions", env=variables)
    run("enqueue", "--local", "Doomed", ERELONG_DEV_PORT=dev.port)

    for text in ("hello curl", "hello large", "jobs: greeted", "ALERT      Doomed died"):
        dev.says(text)
    assert json.loads(fetch(f"{dev.api}/{slow}"))["state"] == "running"
    assert "<html" in fetch(dev.pages)
    assert '"level"' not in dev.output
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(dev.api, {"job": "Slow"}, Origin="https://shop.example")

    dev.send_signal(signal.SIGINT)
    assert dev.wait(30) == 0


LEGACY = """
import signal, sqlite3
db = sqlite3.connect(":memory:")

class Legacy(Job, isolated=True, timeout=1, max_attempts=1):
    def perform(self):
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        try:
            time.sleep(60)
        finally:
            print("answer", db.execute("select 42").fetchone())
"""


def test_an_isolated_job_has_the_main_thread_also_after_a_reload(run, source):
    source.write_text(JOBS + LEGACY)
    dev = serve(run)
    post(dev, "Legacy")
    dev.says("answer (42,)")

    source.write_text(JOBS + LEGACY.replace("42", "4300"))
    dev.says("reloaded")
    post(dev, "Legacy")
    dev.says("answer (4300,)")


def test_a_saved_recurring_job_runs_on_the_next_minute(run, source):
    dev = serve(run)

    source.write_text(
        f"{JOBS}\nclass Minutely(Greet, cron=Cron('* * * * *')):\n    name: str = 'a'"
    )

    eventually(lambda: "succeeded  Minutely" in dev.output, 150)


def test_jobs_can_be_left_to_a_worker(run):
    dev = serve(run, "--no-consumer")
    job = post(dev, "Greet", data={"name": "Ann"})
    post(dev, "Doomed")

    worker = run("work", "--local", "--processes", 1, ERELONG_DEV_PORT=dev.port)

    dev.says(f"succeeded  Greet {job}")
    dev.says("ALERT")
    assert ("hello Ann" in worker.output, "hello Ann" in dev.output) == (True, False)


@pytest.mark.parametrize("option", ["--port", "--aws-port", "--dashboard-port"])
def test_a_port_in_use_is_named_with_the_option_to_change(run, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        dev = run("dev", *ANY_PORTS, option, port)

        assert dev.wait(60) == 1
    assert f"ort {port}" in dev.output
    assert f"give {option}" in dev.output
    assert "Traceback" not in dev.output
