"""Running the application's source as it is on disk, and not a copy that was installed."""

import sys
from pathlib import Path

from erelong.model.errors import NotConfigured
from erelong.project.app import Project, has_module


def add_to_path(project: Project) -> None:
    folder = str(project.source)
    sys.path[:] = [folder, *(one for one in sys.path if one != folder)]
    for top in {name.partition(".")[0] for name in project.jobs}:
        file = getattr(sys.modules.get(top), "__file__", None)
        stale = file and not Path(file).resolve().is_relative_to(project.source.resolve())
        if stale and has_module(project.source, top):
            raise NotConfigured(
                f"{top} was imported from {file}, and the project's own is in {folder}. Put that "
                "folder first on PYTHONPATH, or install the project with `pip install -e .`."
            )
