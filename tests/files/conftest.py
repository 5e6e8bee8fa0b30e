import pytest

from tests.files.logs import reader


@pytest.fixture
def read(tmp_path):
    """Saves the content under a name that gives nothing away, and reads it."""
    return reader(tmp_path / "log")
