"""Erelong for Django: add "erelong.django" to INSTALLED_APPS. docs/django.md has the rest."""

from erelong.django import connections, locators
from erelong.django.discovery import HAS_TASKS, setup
from erelong.django.transactions import enqueue_all_on_commit, enqueue_on_commit
from erelong.execution import scopes

__all__ = ["enqueue_all_on_commit", "enqueue_on_commit", "setup"]

if HAS_TASKS:
    from erelong.django.backend import Backend

    __all__ += ["Backend"]
else:

    def __getattr__(name: str) -> object:
        if name == "Backend":
            raise ImportError("erelong.django.Backend is for django.tasks, which needs Django 6.")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Not in AppConfig.ready(), which is too late for job classes that a models.py imports.
locators.install()
scopes.registered.append(connections.tidied)
scopes.before_awaiting.append(connections.use_the_jobs_thread)
