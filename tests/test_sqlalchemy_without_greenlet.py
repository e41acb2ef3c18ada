"""SQLAlchemy needs greenlet only for asyncio, and since 2.1 does not install it."""

import os
import subprocess
import sys

import pytest

from processes import PYTHONPATH

pytest.importorskip("sqlalchemy")

PROGRAM = """
import sys
sys.modules["greenlet"] = None  # importing it now fails

from sqlalchemy.orm import Session
from erelong import Job
from erelong.sqlalchemy import enqueue_on_commit

class Note(Job):
    def perform(self): ...

with Session() as session, session.begin():
    handle = enqueue_on_commit(session, Note())
print(handle.status().state)
"""


@pytest.mark.slow
def test_a_commit_enqueues_its_jobs():
    variables = {**os.environ, "PYTHONPATH": PYTHONPATH, "ERELONG_ADAPTER": "test"}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=variables, text=True)
    assert said == "queued\n"
