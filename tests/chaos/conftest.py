import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.chaos.processes import Fleet


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    with Fleet(tmp_path) as own:
        yield own


@pytest.fixture
def is_long() -> bool:
    """`make chaos` asks for the long form."""
    return os.environ.get("CHAOS") == "long"
