"""Importing the application's jobs again when their files change."""

import contextlib
import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import erelong
from erelong.dev.narrator import Narrator
from erelong.execution import events, registry
from erelong.execution.spec import Spec
from erelong.model.errors import InvalidDefinition, NotConfigured
from erelong.project import app
from erelong.worker import code

_LIBRARIES = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib", "scripts")),
    *erelong.__path__,
)


class Reloader:
    def __init__(self, packages: list[str], narrator: Narrator) -> None:
        self._packages, self._narrator = packages, narrator
        self._top = app.find().root
        self._before = set(sys.modules)
        self._roots: list[Path] = []  # the job packages' folders, or files
        self._helpers: set[Path] = set()  # the project's other files that jobs have imported
        self._modules_seen = 0
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._helpers_stale = False

    def start(self) -> None:
        code.add_to_path()
        for package in self._packages:
            try:
                if (found := importlib.util.find_spec(package)) is None:
                    raise ModuleNotFoundError(name=package)
            except ModuleNotFoundError as error:
                raise NotConfigured(code.explain_missing(error, self._packages) or error) from None
            self._roots += map(Path, found.submodule_search_locations or [str(found.origin)])
        self._stamps = self._scan()
        self._load("loaded")

    def check(self) -> bool:
        """Reload if a file was saved, added or deleted. Returns whether the classes are new."""
        before, self._stamps = self._stamps, self._scan()
        changed = {path for path, _ in before.items() ^ self._stamps.items()}
        changed -= self._helpers - before.keys()  # only just imported
        if not changed:
            return False
        for path in changed:  # Python trusts bytecode whose source has the same second and size
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        self._helpers_stale |= not changed.isdisjoint(self._helpers)
        return self._load("reloaded")

    def _load(self, word: str) -> bool:
        """Import the jobs. Other threads keep the old classes until every import has succeeded."""
        # Helpers stay unless one has changed: they may hold state, or models that import only once.
        names = [*self._packages, *(self._own_helpers() if self._helpers_stale else ())]
        specs = [spec for spec in registry.public() if _within(spec.cls.__module__, names)]
        restore_listeners = events.snapshot()
        modules = _unload(names)
        staged: list[Spec] = []
        try:
            with registry.staging(staged):
                registry.load(",".join(self._packages))
            _replace(names, staged)
        except (Exception, SystemExit) as error:
            self._helpers |= {Path(file) for file in _files_in(error) if self._is_helper(file)}
            _unload(names)
            sys.modules.update(modules)
            restore_listeners()
            # Modules outside the packages stay imported, and will not define their classes again.
            outside = [spec for spec in staged if not _within(spec.cls.__module__, names)]
            with contextlib.suppress(InvalidDefinition):
                _replace(names, [*specs, *outside])
            kept = "so the old code stays" if specs else "so there are no jobs yet"
            self._narrator.say("error", f"The job code cannot be imported, {kept}.", _trace(error))
            return False
        finally:
            self._stamps = {**self._scan(), **self._stamps}
        self._helpers_stale = False
        self._narrator.say(word, ", ".join(spec.name for spec in registry.public()) or "no jobs")
        return True

    def _scan(self) -> dict[Path, tuple[int, int]]:
        if self._modules_seen != len(sys.modules):  # a job may import something as it runs
            self._modules_seen = len(sys.modules)
            self._helpers |= set(self._own_helpers().values())
        sources = [one for root in self._roots for one in (root, *root.rglob("*.py"))]
        stamps = {}
        for path in (*sources, *self._helpers):
            try:
                found = path.stat()
            except OSError:
                continue
            if path.suffix == ".py":
                stamps[path] = found.st_mtime_ns, found.st_size
        return stamps

    def _own_helpers(self) -> dict[str, Path]:
        new = {name: sys.modules.get(name) for name in sys.modules.copy().keys() - self._before}
        files = {name: getattr(one, "__dict__", {}).get("__file__") for name, one in new.items()}
        return {name: Path(file) for name, file in files.items() if file and self._is_helper(file)}

    def _is_helper(self, file: str) -> bool:
        own = file.startswith(f"{self._top}{os.sep}") and not file.startswith(_LIBRARIES)
        return own and not any(Path(file).is_relative_to(root) for root in self._roots)


def _within(module: str, packages: list[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _unload(names: list[str]) -> dict[str, ModuleType]:
    for name in names:
        events.forget(name)
    importlib.invalidate_caches()
    return {name: sys.modules.pop(name) for name in sys.modules.copy() if _within(name, names)}


def _replace(names: list[str], specs: list[Spec]) -> None:
    for name in names:
        registry.forget(name)
    for spec in specs:
        registry.register(spec)


def _files_in(error: BaseException) -> Iterator[str]:
    """The files in a traceback. A module that failed to import must be watched for its fix."""
    yield from (frame.filename for frame in traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename:
        yield error.filename


def _trace(error: BaseException) -> str:
    """The traceback, from the application's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((*_LIBRARIES, "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
