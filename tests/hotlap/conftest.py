import contextlib

import pytest

from tests.hotlap.cluster.hosts import Host, Switch


@pytest.fixture
def new_host(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(Host(tmp_path / name)))


@pytest.fixture
def switch(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Switch(stack, tmp_path)
