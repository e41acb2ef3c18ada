"""The cold start of one Django app: as `erelong build` ships it, and on Powertools with SAM."""

import contextlib
import importlib.metadata
import os
import platform
import sqlite3
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.report import Row, at_least, duration
from benchmarks.rig import Rig, medians
from benchmarks.rows import consume
from benchmarks.standin.remote import ROOT

_ARCHITECTURE = platform.machine().replace("aarch64", "arm64")
_DJANGO = f"django=={importlib.metadata.version('django')}"

_APP = {
    "settings.py": """
        import os

        INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "shop"]
        DATABASES = {
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["DATABASE"]}
        }
    """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        from benchmarks.entrants.work import work

        class Order(models.Model):
            pass

        def ship(number, ms):
            work(Order.objects.get(pk=number).pk, ms)
    """,
}
_ON_ERELONG = {
    "requirements.txt": _DJANGO,
    "pyproject.toml": f"""
        [tool.erelong]
        stack = "bench"
        django = "erelong_settings"
        jobs = ["shop.jobs"]
        architecture = "{_ARCHITECTURE}"
    """,
    "erelong_settings.py": """
        from settings import *

        INSTALLED_APPS += ["erelong.django"]
    """,
    "shop/jobs.py": """
        from erelong import Job
        from shop.models import ship

        class Work(Job):
            number: int
            ms: int
            text: str

            def perform(self):
                ship(self.number, self.ms)
    """,
}
_ON_POWERTOOLS = {
    "requirements.txt": f"""
        -c {ROOT / "requirements/peers.txt"}
        {_DJANGO}
        aws-lambda-powertools[parser]
    """,
    "template.yaml": f"""
        Transform: AWS::Serverless-2016-10-31
        Resources:
          Consumer:
            Type: AWS::Serverless::Function
            Properties:
              CodeUri: .
              Handler: app.handler
              Runtime: python3.13
              Architectures: [{_ARCHITECTURE}]
    """,
    "app.py": """
        import django

        django.setup()

        from benchmarks.entrants.powertools_consumer import consumer, once
        from shop.models import ship

        perform = once(ship)
        handler = consumer(lambda event: perform)
    """,
}


def cold(rig: Rig) -> Iterator[Row]:
    ours, theirs, database = (rig.folder / name for name in ("ours", "theirs", "shop.sqlite3"))
    with ThreadPoolExecutor() as pool:
        builds = (
            pool.submit(_build, ours, _ON_ERELONG, sys.executable, "-m", "erelong"),
            pool.submit(_build, theirs, _ON_POWERTOOLS, str(ROOT / ".venv-sam/bin/sam")),
        )
    for build in builds:
        build.result()
    consume.compile_entrants()
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("CREATE TABLE shop_order AS SELECT 0 AS id")

    def run(producer: str, handler: str, path: str, settings: str) -> float:
        more = {
            "DATABASE": str(database),
            "DJANGO_SETTINGS_MODULE": settings,
            "ERELONG_JOBS": "erelong.django.start,shop.jobs",
        }
        return consume.start(rig, producer, handler, path, 1, more)[0]

    built = f"{ours}/.erelong/build/app:{ours}/.erelong/build/library/python"
    # The peer gets boto3 from Lambda's runtime. A compiled copy stands for that.
    plain = f"{theirs}/.aws-sam/build/Consumer:{next(rig.peers.glob('lib/*/site-packages'))}"
    entry = "erelong.handlers.entry.consumer"
    runs = {
        "own": partial(run, "erelong_core", entry, built, "erelong_settings"),
        "peer": partial(run, "boto3_raw", "app.handler", plain, "settings"),
    }
    own, peer = medians(runs, 7 if rig.full else 3).values()
    work, beside = "Cold start of a Django app", "Powertools, from a plain `sam build`"
    yield work, duration(own), beside, duration(peer), *at_least(peer / own, 2)


def _build(folder: Path, files: dict[str, str], *tool: str) -> None:
    for name, text in (_APP | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "shared"),
        "SAM_CLI_TELEMETRY": "0",
    }
    command = [*tool, "build"]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True, stdout=sys.stderr)
