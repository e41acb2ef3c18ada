"""Applications on disk, each with its own `[tool.erelong]`."""

import contextlib
import os
import sys
import textwrap
from unittest import mock

from typer.testing import CliRunner

from erelong.cli.app import load

JOBS = """
import os

from erelong import Job

AT_IMPORT = dict(os.environ)


class Report(Job):
    def perform(self):
        return AT_IMPORT
"""


class App:
    """The package `acme`, in the src layout unless `files` says otherwise."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def configure(self, settings="", jobs=JOBS, dependencies=()):
        project = f'[project]\nname = "acme"\nversion = "1.2"\ndependencies = {list(dependencies)}'
        table = f'[tool.erelong]\njobs = "acme.jobs"\n{textwrap.dedent(settings)}'
        self.write({"pyproject.toml": f"{project}\n{table}"})
        self.write({"src/acme/__init__.py": "", "src/acme/jobs/__init__.py": jobs})

    def run(self, *words, code=0):
        result = CliRunner().invoke(load(), list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output


@contextlib.contextmanager
def app_in(root):
    """Work in `root`, and afterwards forget what was imported from it."""
    root.mkdir(exist_ok=True)
    with (
        contextlib.chdir(root),
        mock.patch.object(sys, "path", sys.path[:]),
        mock.patch.dict(os.environ),
    ):
        try:
            yield App(root)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "acme"]:
                del sys.modules[name]
