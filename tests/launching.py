"""Starting real processes under `accelerate launch`."""

import os
import socket
import sys

import pytest
from venvs import run

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def flags(**values):
    return [f"--{name}={value}" for name, value in values.items()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def launch_two(*program, **values):
    launcher = flags(num_processes=2, num_machines=1, main_process_ip="127.0.0.1", main_process_port=free_port())
    command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", *launcher, *program, *flags(**values)]
    return run(*command, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}, timeout=600)
