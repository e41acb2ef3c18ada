import os
import re
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).parents[2]


def test_the_demo_tells_the_whole_story():
    environment = {**os.environ, "PYTHONPATH": str(TOP / "shared")}
    told = subprocess.check_output([sys.executable, TOP / "demo.py"], env=environment, text=True)

    def life(job):
        return " ".join(re.findall(rf"(?m)^[\d:]+  (\w+) +{job} ", told))

    assert life("GroupAlert") == "queued running succeeded"
    assert life("WelcomeMail") == life("CancellationSurvey") == "scheduled running succeeded"
    assert life("SyncInvoice") == (
        "queued running retrying running retrying running dead ALERT queued running succeeded"
    )
    assert life("Onboard") == "queued running scheduled running scheduled queued running succeeded"
    assert "Mails sent: 6. Alerts: 1." in told
