"""Runs a throwaway broker in the foreground, for trying things by hand."""

import argparse
import signal
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from tests.broker import LocalBroker


def main() -> int | str:
    parser = argparse.ArgumentParser(prog="python -m tests.broker", description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        return f"Cannot listen on port {port}: {error.strerror}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="f1mon-kafka-") as directory,
            LocalBroker(Path(directory), port, {"auto.create.topics.enable": "true"}) as broker,
        ):
            print(f"Kafka is ready at {broker.address}. Ctrl-C ends it and its data.", flush=True)
            return broker.wait()
    except KeyboardInterrupt:
        return 0
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        return str(missing)


if __name__ == "__main__":
    sys.exit(main())
