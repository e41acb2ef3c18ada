"""How this copy of Erelong was installed. It is not on PyPI, where its name may be a stranger's."""

import importlib.metadata
import json
import zipfile
from pathlib import Path

from erelong.util.paths import packaged_project

_NOT_FROM_THE_WHEEL = ("INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json")


def requirement(folder: Path) -> str:
    """A line for a requirements file in `folder`. A wheel is put there too."""
    if (source := packaged_project()).name != "_project":
        return f"erelong[dev] @ {source.as_uri()}"
    installed = importlib.metadata.distribution("erelong")
    match json.loads(installed.read_text("direct_url.json") or "{}"):  # PEP 610
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            url = url.replace("file:///", "file://localhost/")  # older pips need a host
            return f"erelong[dev] @ {vcs}+{url}@{commit}"
        case {"url": str(url)} if not url.startswith("file:"):
            return f"erelong[dev] @ {url}"
    # A local file or folder may be gone, and is on no other machine, so the project gets its own.
    return f"./{_repack(installed, folder).name}[dev]"


def _repack(installed: importlib.metadata.Distribution, folder: Path) -> Path:
    stem = f"erelong-{installed.version}"
    files = [
        file
        for file in installed.files or ()
        if file.hash and file.parts[0] != ".." and file.name not in _NOT_FROM_THE_WHEEL
    ]
    record = [
        f"{file},{file.hash.mode}={file.hash.value},{file.size}" for file in files if file.hash
    ]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in files:
            wheel.writestr(str(file), file.read_binary())
        wheel.writestr(
            f"{stem}.dist-info/RECORD", "\n".join([*record, f"{stem}.dist-info/RECORD,,\n"])
        )
    return path
