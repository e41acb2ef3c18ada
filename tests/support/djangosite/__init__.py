"""A Django project, of one app, for the tests."""

import atexit
import functools
import os
import shutil
import tempfile

import pytest


@functools.cache
def start():
    """Set Django up and create the tables, or skip the calling module."""
    django = pytest.importorskip("django", minversion="5.2")
    from django.core.management import call_command

    folder = os.environ["DJANGOSITE_FOLDER"] = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "djangosite.settings"
    django.setup()
    for alias in ("default", "other"):
        call_command("migrate", run_syncdb=True, database=alias, verbosity=0)
