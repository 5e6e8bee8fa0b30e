"""A test that needs an outside program is kept out of `make quick` by what it uses."""

import pytest

from tests import programs
from tests.broker import LocalBroker, any_broker
from tests.programs import free_port, needs_program, require
from tests.support.rig import fed


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        pytest.param(lambda: require("java"), True, id="directly"),
        pytest.param(lambda: programs.require("java"), True, id="through a module"),
        pytest.param(lambda: lambda: require("java"), True, id="in a nested function"),
        pytest.param(lambda: LocalBroker, True, id="through a class"),
        pytest.param(lambda: any_broker(), True, id="through a context manager"),
        pytest.param(lambda: fed([]), False, id="a helper that runs nothing"),
        pytest.param(lambda: (free_port(), programs.free_port()), False, id="its neighbor"),
    ],
)
def test_a_use_of_require_is_found(function, expected):
    assert needs_program(function) is expected


@pytest.fixture
def java():
    return lambda: require("java")


def test_a_fixture_that_needs_a_program_marks_its_test(java, request):
    assert request.node.get_closest_marker("program")


def test_other_tests_are_not_marked(request):
    assert request.node.get_closest_marker("program") is None


def test_a_run_begins_with_the_programs_that_are_missing(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None if name == "mvn" else f"/bin/{name}")
    assert programs.missing_programs()[1:] == ["  mvn: apt-get install maven"]
    monkeypatch.setattr("shutil.which", lambda name: f"/bin/{name}")
    assert programs.missing_programs() == []
