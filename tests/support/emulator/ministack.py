"""Running MiniStack on loopback, and the environment that reaches it and no other AWS."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from processes import eventually

TOP = Path(__file__).parents[3]


@contextlib.contextmanager
def running(folder):
    """Yields the variables that point a program at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    aws = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
    }
    # Left to itself, it binds every interface and looks for Docker. Its functions inherit all this.
    own = {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "LAMBDA_EXECUTOR": "local",
        "LAMBDA_ACCOUNT_CONCURRENCY": "100",  # or it depends on the machine's memory
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PATH": os.defpath,
    }
    with (folder / "ministack.log").open("w") as log:
        process = subprocess.Popen(
            [os.environ["MINISTACK"]],
            cwd=folder,
            env=aws | own,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        eventually(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, (folder / "ministack.log").read_text()
        yield aws | _sam(folder)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with its functions
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _sam(folder):
    """The variables that make `sam` this package's, and keep it from reporting or updating."""
    (tools := folder / "bin").mkdir()
    command = shlex.join([sys.executable, str(Path(__file__).with_name("sam.py"))])
    (tools / "sam").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (tools / "sam").chmod(0o755)
    (tools / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    python313 = Path(os.environ["PYTHON313"]).parent
    return {
        "PATH": os.pathsep.join([str(tools), str(python313), os.environ["PATH"]]),
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "0.2",
        "__SAM_CLI_APP_DIR": str(tools),
    }
