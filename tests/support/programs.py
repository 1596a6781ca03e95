"""Real programs and servers for tests, all on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

_given_ports = set()


def program(name):
    """Debian's, not pynetdicom's script of the same name. In CI its absence is a failure."""
    folders = [each for each in os.get_exec_path() if not each.startswith(sys.prefix)]
    if path := shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", *folders])):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return None


def free_port():
    """Never the same twice, since the first may not be in use yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time"
        time.sleep(0.05)
    return value


@contextmanager
def running(*command, **options):
    with subprocess.Popen(
        list(map(str, command)), text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def serving(*arguments):
    """A cacscore server, and the last word of its first line: its address or its port."""
    with running(sys.executable, "-m", "cacscore", *arguments, stdout=subprocess.PIPE) as process:
        yield process, re.search(r"(\S+)$", process.stdout.readline())[1]
