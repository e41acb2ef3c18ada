"""The stand-in as other processes see it."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
STACK = "bench"
QUEUE = f"{STACK}_default"


class StandIn:
    def __init__(self, url: str, tls_url: str = "") -> None:
        self.url, self.tls_url = url, tls_url

    def ask(self, operation: str, *arguments: object) -> Any:
        """Call one of `Account`'s operations for the benchmark."""
        address = self.url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            connection.request("POST", f"/-/{operation}", json.dumps(arguments).encode())
            return json.load(connection.getresponse())

    def counts(self) -> Counter[str]:
        return Counter(self.ask("counts"))

    @contextlib.contextmanager
    def undelayed(self) -> Iterator[None]:
        """For setting up, which is not timed."""
        usual = self.ask("set_latency", 0)
        yield
        self.ask("set_latency", usual)

    def environment(self) -> dict[str, str]:
        """What points a program at the stand-in, and at nothing else."""
        arn = "arn:aws:{}:us-east-1:123456789012:{}".format
        settings = {
            "stack": STACK,
            "table": "ledger",
            "bucket": "arguments",
            "timer": arn("states", "stateMachine:timer"),
            "topic": arn("sns", "alerts"),
            "template": 2,
        }
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "bench",
            "AWS_SECRET_ACCESS_KEY": "bench",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "ERELONG_STACK": STACK,
            "ERELONG_SETTINGS": json.dumps(settings),
        }


@contextlib.contextmanager
def started(latency: float, *certificate: Path) -> Iterator[StandIn]:
    command = [sys.executable, "-m", "benchmarks.standin", str(latency), *map(str, certificate)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout
        yield StandIn(*process.stdout.readline().split())
