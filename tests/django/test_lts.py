# ruff: noqa: E402 - the framework may not be installed
"""Django 5.2, which has no `django.tasks`. `make test-all` runs this folder on it too."""

import sys

import pytest

import djangosite

djangosite.start()

import django
import erelong.django

pytestmark = [pytest.mark.slow, pytest.mark.skipif(django.VERSION >= (6, 0), reason="Django 6")]


def test_setup_imports_the_projects_modules(caplog):
    erelong.django.setup()
    assert "djangosite.urls" in sys.modules
    assert "djangosite.jobs was skipped" in caplog.text


def test_the_task_backend_says_what_it_needs():
    with pytest.raises(ImportError, match="needs Django 6"):
        from erelong.django import Backend  # noqa: F401
