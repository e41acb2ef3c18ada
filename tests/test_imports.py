"""What `import erelong` leaves until it is used."""

import subprocess
import sys
from pathlib import Path

import pytest

import erelong

PROGRAM = """
import sys
import erelong.handlers.consumer
from erelong.engine.attachments import Attachment
from erelong.execution import registry

def known():
    return set(registry._specs), set(Attachment.__subclasses__())

print(*sys.modules)
before = known()
from erelong import *
assert known() == before, "A consumer would not know these until the application used them."
"""


def test_a_consumer_loads_every_built_in_job_but_no_view_or_flow():
    top = Path(erelong.__file__).parents[1]

    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=top, text=True).split()

    assert "erelong.job" in loaded
    assert not {"erelong.admin", "erelong.flows", "erelong.durable"} & set(loaded)


def test_every_public_name_is_listed_and_others_are_refused():
    assert set(erelong.__all__) <= set(dir(erelong))
    with pytest.raises(AttributeError, match="no attribute 'chian'"):
        _ = erelong.chian
