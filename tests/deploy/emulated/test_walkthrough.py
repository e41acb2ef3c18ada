"""docs/walkthrough.md, followed from top to bottom in a package that has never seen Erelong."""

import os
import platform
import re
import sys
from pathlib import Path

from emulator.ministack import TOP
from emulator.stacks import reaches, run

BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$")
ACME = '[project]\nname = "acme"\nversion = "1.0"\n'
# The emulator runs functions on this machine.
ARCHITECTURE = f'architecture = "{platform.machine().replace("aarch64", "arm64")}"\n'


def test_the_walkthrough_ends_in_a_deployed_job(aws, tmp_path):
    (tmp_path / "src/acme").mkdir(parents=True)
    (tmp_path / "src/acme/__init__.py").touch()
    (pyproject := tmp_path / "pyproject.toml").write_text(ACME)
    aws.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    aws.setenv("PYTHONPATH", os.pathsep.join([str(TOP / "shared"), str(tmp_path / "src")]))
    said = ""
    for kind, text in BLOCK.findall((TOP / "docs/walkthrough.md").read_text()):
        lines = text.splitlines()
        if kind == "toml":
            added = set(pyproject.read_text().removeprefix(ACME).splitlines())
            assert len(set(lines) - added) == 2  # as the page says
            pyproject.write_text(ACME + text + ARCHITECTURE)
        elif kind == "python":
            (tmp_path / "src/acme/jobs/greet.py").write_text(text)
        else:
            script = "\n".join(line.removeprefix("$ ") for line in lines)
            said = run("sh", "-ec", script, cwd=tmp_path)
    aws.setenv("ERELONG_STACK", "acme")
    assert reaches(said.strip()).result == "Hello, Ann"
