"""The real SAM, given a template without the alarms that use metric math, which MiniStack lacks."""

import itertools
import os
import sys
from pathlib import Path

from erelong.project import documents

arguments = sys.argv[1:]
if arguments[0] == "deploy":
    options = dict(itertools.pairwise(arguments))
    built = Path(options.get("--template-file", ".aws-sam/build/template.yaml"))
    template = documents.load(built)
    for name, alarm in documents.of_type(template, "AWS::CloudWatch::Alarm").items():
        if "Metrics" in alarm["Properties"]:
            del template["Resources"][name]
    built.write_text(documents.dump(template))
os.execv(os.environ["SAM"], [os.environ["SAM"], *arguments])
