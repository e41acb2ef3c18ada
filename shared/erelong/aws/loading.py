"""Reading botocore's service descriptions, which is most of the time that a new client takes."""

import functools
import gzip
import os
from pathlib import Path
from typing import Any

import msgspec
from botocore import loaders


class _Files(loaders.JSONFileLoader):  # type: ignore[misc]
    def load_file(self, file_path: str) -> Any:
        if (plain := Path(f"{file_path}.json")).is_file():
            return msgspec.json.decode(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return msgspec.json.decode(gzip.decompress(packed.read_bytes()))
        return None


class _Loader(loaders.Loader):  # type: ignore[misc]
    def list_available_services(self, type_name: str) -> list[str]:
        """List the folders by name. botocore's own method opens all 400 of them, which is slow."""
        folders = filter(os.path.isdir, self.search_paths)
        return [name for folder in folders for name in os.listdir(folder)]  # noqa: PTH208


@functools.cache
def loader(data_path: str | None) -> Any:
    """One loader for all sessions, so a forked child or a new local stack reuses what it read."""
    return _Loader(loaders.create_loader(data_path).search_paths, _Files(), None, False)
