"""Outside programs that tests run."""

import inspect
import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from types import CodeType

import pytest

_PORTS_EACH = 2000
_CONDA = "micromamba install --channel conda-forge"
HOW_TO_INSTALL = {
    "java": "apt-get install default-jre-headless (Java 17 or later)",
    "mvn": "apt-get install maven",
    "prometheus": "apt-get install prometheus",
    "promtool": "apt-get install prometheus",
    "prometheus-alertmanager": "apt-get install prometheus-alertmanager",
    "chromium": "apt-get install chromium fonts-liberation",
    "openssl": "apt-get install openssl (OpenSSL 3)",
    "curl": "apt-get install curl",
    "bash": "apt-get install bash",
    "git": "apt-get install git",
    "docker-compose": f"{_CONDA} docker-compose",
    "kustomize": f"{_CONDA} kustomize",
}


def missing_programs() -> list[str]:
    """What a run of the tests says first."""
    missing = [name for name in HOW_TO_INSTALL if not shutil.which(name)]
    lines = [f"  {name}: {HOW_TO_INSTALL[name]}" for name in missing]
    return lines and ["These programs are missing, so their tests cannot run:", *lines]


def require(program: str) -> str:
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    message = f"{program} is not installed: {HOW_TO_INSTALL[program]}"
    if path := shutil.which(program):
        return path
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


@cache
def needs_program(function: object) -> bool:
    """Whether a test or a fixture names `require`, itself or through any of the tests' helpers."""
    seen, waiting = set(), [function]
    while waiting:
        helper = inspect.unwrap(waiting.pop())
        if helper is require:
            return True
        if _is_test_code(helper) and helper not in seen:
            seen.add(helper)
            waiting += filter(callable, _named_by(helper))
    return False


def _is_test_code(value: object) -> bool:
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.startswith("tests.")


def _named_by(helper: object) -> Iterator[object]:
    """A class's bases and methods, or the globals that a function names."""
    if inspect.isclass(helper):
        yield from (*helper.__bases__, *vars(helper).values())
        return
    names = set(_names_in(helper.__code__))
    for name in names & helper.__globals__.keys():
        value = helper.__globals__[name]
        if inspect.ismodule(value):
            yield from (vars(value)[member] for member in names & vars(value).keys())
        else:
            yield value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _own_ports() -> Iterator[int]:
    """Under the range of outgoing connections, and apart from those of pytest's other workers."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    first = 10_000 + _PORTS_EACH * (worker % 11)
    # Another run of the tests on this machine should not go in step with this one.
    return islice(cycle(range(first, first + _PORTS_EACH)), secrets.randbelow(_PORTS_EACH), None)


_PORTS = _own_ports()


def free_port() -> int:
    """Each comes in turn, so none is given out again before its server has taken it."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port
