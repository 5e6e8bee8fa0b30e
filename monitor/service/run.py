"""Puts `f1mon run` together, and takes it down in order."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from threading import Event

from aiohttp.web import RouteDef

from monitor.service.engine import Engine
from monitor.service.inputs import Input, KafkaInput, NoInput
from monitor.service.live import Live
from monitor.service.memory import tune_interpreter
from monitor.service.reloader import Load, Reloader
from monitor.service.restore import restore
from monitor.service.setup import Setup, for_service
from monitor.service.signals import Hangups, stop_on_signals
from monitor.service.tallies import TallyInput
from monitor.settings import Settings
from monitor.storage.checkpoint import Offsets, StateError
from monitor.storage.directory import StateDirectory
from monitor.storage.rocks import StoreCorrupt
from monitor.web.routes import routes
from monitor.web.server import serving

log = logging.getLogger(__name__)


def run(load: Load) -> None:
    """Until SIGTERM or SIGINT. Raises SettingsError, StateError and CannotListen."""
    stop, hangups = stop_on_signals(), Hangups()
    settings = for_service(load(None))
    with closing(StateDirectory(settings.state_dir, settings.join is not None)) as directory:
        saved = directory.saved_settings
        reloader = Reloader(load, Setup.read(settings, Setup(saved) if saved else None))
        hangups.call(reloader.reload)
        try:
            serve(_engine(directory, reloader), stop, reloader)
        except StoreCorrupt as error:
            directory.set_aside(str(error))
            raise StateError("the join's store is damaged; start again to rebuild") from error


def _engine(directory: StateDirectory, reloader: Reloader) -> Engine:
    """Only the engine may hold the pipeline, or a reload would not free the first one."""
    pipeline, offsets = restore(directory, reloader.setup.settings, reloader.setup.baselines)
    live = Live(pipeline)
    return Engine(live, _input(live, offsets), directory, reloader)


def _input(live: Live, offsets: Offsets) -> Input:
    if (kafka := live.pipeline.settings.kafka) is None:
        log.info("No `kafka` is set, so events come only by POST /api/v1/events")
        return NoInput(offsets)
    servers = ", ".join(kafka.bootstrap_servers)
    if kafka.tally_topic:
        log.info("Reading tallies on %s from %s", kafka.tally_topic, servers)
        return TallyInput(live, kafka, kafka.tally_topic, offsets)
    log.info("Reading %s from %s", ", ".join(kafka.topics), servers)
    return KafkaInput(live, kafka, offsets)


def serve(engine: Engine, stop: Event, reloader: Reloader | None = None) -> None:
    with listening(routes(engine, reloader), engine.snapshot.settings):
        engine.run(stop)


@contextmanager
def listening(served: Sequence[RouteDef], settings: Settings) -> Iterator[None]:
    host, port = settings.address
    with serving(served, host, port) as port:
        log.info("Serving on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        tune_interpreter()
        yield
    log.info("Stopped")
