"""Starting Django in the functions, and importing the modules that declare tasks and jobs."""

import importlib
import logging
import sys

from django.apps import apps
from django.conf import settings
from django.db import connections
from django.utils.module_loading import module_has_submodule

import django
from erelong.execution import registry

HAS_TASKS = django.VERSION >= (6, 0)


def setup() -> None:
    """`django.setup()`, and then find the project's tasks and jobs."""
    django.setup()
    discover()
    connections.close_all()  # any that imports opened would go stale


def discover() -> None:
    for app in apps.get_app_configs():
        for name in ("tasks", "jobs"):
            if module_has_submodule(app.module, name):
                _load(f"{app.name}.{name}")
    # A task may be declared anywhere, but one that a view enqueues is imported by this.
    if urls := getattr(settings, "ROOT_URLCONF", None):
        importlib.import_module(urls)
    if HAS_TASKS:
        _declare_tasks()


def _declare_tasks() -> None:
    """`using(backend=...)` can move a task to a backend that never saw it declared."""
    from django.tasks import Task, task_backends

    tasks = [
        value
        for module in list(sys.modules.values())
        for value in list(getattr(module, "__dict__", {}).values())
        if issubclass(type(value), Task)  # isinstance() would wake lazy objects
    ]
    for backend in task_backends.all():
        if declare := getattr(backend, "declare", None):
            for task in tasks:
                declare(task)


def _load(module: str) -> None:
    try:
        registry.import_all(module)
    except ModuleNotFoundError as error:  # such as a third-party app's tasks, written for Celery
        logging.getLogger("erelong").warning("%s was skipped: %s", module, error)
