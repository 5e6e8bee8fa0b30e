"""A broker run from Apache Kafka's own jars, which tests can stop, kill and start again."""

import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from tests.broker.handle import Broker
from tests.broker.node import CLUSTER_ID, node_properties
from tests.programs import free_port, require

POM = Path(__file__).with_name("pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
JVM = [
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


def jars() -> Path:
    """The folder of Kafka's jars, fetched on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "f1mon"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            maven = require("mvn")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            _run([maven, "-q", "-B", "-f", str(POM), COPY_JARS, f"-DoutputDirectory={partial}"])
            partial.rename(folder)
    return folder


class LocalBroker(Broker):
    """One KRaft node on loopback, with its data in `directory`. `with` starts and ends it."""

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        properties: Mapping[str, str] = {},
    ) -> None:
        port = port or free_port()
        super().__init__(f"127.0.0.1:{port}")
        self.log = directory / "broker.log"
        self.properties = {
            **node_properties("127.0.0.1", port, free_port()),
            "log.dirs": str(directory / "data"),
            **properties,
        }
        self._directory = directory
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Returns once the broker serves. A later start finds the same data and address."""
        self.launch()
        try:
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def launch(self) -> None:
        java = require("java")
        command = [java, *JVM, "-cp", f"{jars()}/*"]
        self._directory.mkdir(parents=True, exist_ok=True)
        config = self._directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        if not Path(self.properties["log.dirs"]).exists():
            tool = [*command, "kafka.tools.StorageTool"]
            _run([*tool, "format", "-t", CLUSTER_ID, "-c", str(config)])
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [*command, "kafka.Kafka", str(config)], stdout=log, stderr=log
            )

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """As in a long pause for garbage collection: connections stay open, and nothing answers."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        """A clean shutdown."""
        if self._process:
            self._process.terminate()
            self._process.wait(60)
        self.kill()

    def kill(self) -> None:
        """`kill -9`."""
        self.disconnect()
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def wait(self) -> int:
        """Blocks until the broker ends, and gives its exit status."""
        return self._process.wait() if self._process else 0

    def _serves(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise RuntimeError(f"the broker ended:\n{self.log.read_text()[-4000:]}")
        return super()._serves()


def _run(command: Sequence[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
