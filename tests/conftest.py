import pytest

from actors.games.racing import open_environment
from hotlap_core.settings import Settings


@pytest.fixture(scope="session")
def racer():
    """One environment for all tests, so that each start is found once."""
    return open_environment(Settings(), "rgb_array")
