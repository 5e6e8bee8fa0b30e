import logging
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.broker import Broker, LocalBroker, any_broker
from tests.programs import missing_programs, needs_program


def pytest_report_header() -> list[str]:
    return missing_programs()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Marks the tests that need an outside program, before `-m` chooses among them.

    Their files and those with slow tests go first, so that no long one runs alone at the end.
    """
    for item in items:
        # pytest has no public way from a test to the functions of its fixtures.
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        functions = [item.function, *(fixture.func for same in fixtures for fixture in same)]
        if any(map(needs_program, functions)):
            item.add_marker(pytest.mark.program)
    is_long = {"program", "slow"}.intersection
    long_files = {item.path for item in items if is_long(own.name for own in item.iter_markers())}
    items.sort(key=lambda item: item.path not in long_files)


@pytest.fixture(autouse=True)
def _no_handlers_left() -> Iterator[None]:
    """A command run in this process sets up logging, which the next test must not inherit."""
    yield
    logging.getLogger("monitor").handlers.clear()


@pytest.fixture(scope="session")
def broker() -> Iterator[Broker]:
    """A real broker that tests share. Each makes its own topics."""
    with any_broker() as shared:
        yield shared


@pytest.fixture
def own_broker(tmp_path: Path) -> Iterator[LocalBroker]:
    """A running broker that the test may stop, kill and start again."""
    with LocalBroker(tmp_path / "broker") as own:
        yield own


@pytest.fixture(params=["confluent-kafka", "kafka-python"])
def client(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Real prediction logs with their expected scores, kept beside the repository."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the real logs are not in ../shared/data")
    return path
