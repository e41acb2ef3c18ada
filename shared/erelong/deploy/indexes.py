"""The private package indexes that a project uses, where uv would not find them by itself.

Without them, uv would look for a team's private package on PyPI, where it may be a stranger's.
"""

import ast
import os
import re
import subprocess
import sys

from erelong.project.app import Project


def options(project: Project) -> list[str]:
    tools = project.pyproject.get("tool", {})
    with_uv = "uv" in tools or any((project.root / one).exists() for one in ("uv.toml", "uv.lock"))
    if with_uv or any(re.match("UV_.*(INDEX|FIND_LINKS)", name) for name in os.environ):
        return []
    pip = _pips_settings()
    sources = [
        source for tool in ("poetry", "pdm") for source in tools.get(tool, {}).get("source", ())
    ]
    extra = [source["url"] for source in sources if "url" in source]
    found = [f"--extra-index-url={url}" for url in extra + pip.get("extra-index-url", "").split()]
    found += [f"--find-links={url}" for url in pip.get("find-links", "").split()]
    found += [f"--index-url={url}" for url in pip.get("index-url", "").split()]
    # As pip does, go on to the next index if one has the package but not a version that fits.
    return [*found, "--index-strategy=unsafe-first-match"]


def _pips_settings() -> dict[str, str]:
    """Empty if this environment has no pip."""
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    listed = dict(line.split("=", 1) for line in lines if "=" in line)
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # each outranks the one before
        for key, value in listed.items()
        if key.startswith(section)
    }
