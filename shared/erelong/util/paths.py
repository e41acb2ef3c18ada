"""Where Erelong's own project files are."""

from pathlib import Path


def packaged_project() -> Path:
    """The folder with template.yaml and functions/: in the wheel, or a checkout's root."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "_project"
    return shipped if shipped.is_dir() else package.parent.parent
