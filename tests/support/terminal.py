"""Running the `erelong` command in this process, with only an operator's rights."""

import json

from typer.testing import CliRunner

from erelong.cli.app import load


class Terminal:
    def __init__(self, stack):
        self._stack = stack

    def __call__(self, *words, code=0, stdin=None):
        with self._stack.acting_as("EnqueuePolicy", "OperatePolicy"):
            result = CliRunner().invoke(
                load(), list(map(str, words)), stdin, catch_exceptions=False
            )
        assert result.exit_code == code, result.output
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def ids(self, *words):
        return [job["id"] for job in self.json("jobs", *words)["jobs"]]
