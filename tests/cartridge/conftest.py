import pytest

from tests.cartridge.pro_console import Console


@pytest.fixture(scope="session")
def pro():
    return Console()
