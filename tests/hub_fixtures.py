"""One loopback Hub and two client processes, shared by every test that uploads."""

import sys

import pytest
from fake_hub import Client, serve


@pytest.fixture(scope="session")
def hub_server():
    with serve() as server:
        yield server


@pytest.fixture(scope="session")
def installed_process(hub_server, tmp_path_factory):
    with Client(sys.executable, hub_server, tmp_path_factory.mktemp("home")) as client:
        yield client


@pytest.fixture(scope="session")
def bare_process(hub_server, bare_python, tmp_path_factory):
    with Client(bare_python, hub_server, tmp_path_factory.mktemp("home")) as client:
        client.run("import importlib.util; assert not importlib.util.find_spec('tdbert')")
        yield client


@pytest.fixture
def hub(hub_server):
    """The loopback Hub, empty."""
    for state in (hub_server.repos, hub_server.failures, hub_server.requests):
        state.clear()
    return hub_server


@pytest.fixture
def installed(installed_process, hub, tmp_path):
    """A logged-in process that has tdbert, working in `tmp_path`."""
    installed_process.folder = tmp_path
    return installed_process


@pytest.fixture
def bare(bare_process, hub, tmp_path):
    """A logged-in process that has only torch and transformers, working in `tmp_path`."""
    bare_process.folder = tmp_path
    return bare_process
