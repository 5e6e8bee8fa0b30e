"""Reads the settings again on request, and has the process take them between two of its steps.

Files are read on a thread of its own, so that counting goes on meanwhile. Requests are carried out
one at a time, in order. `setup` is always what the process runs by: settings with a mistake, a key
that needs a restart or a loss that nobody forced change nothing but `problem`.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple, Protocol

from monitor.health import Health, Reloads
from monitor.names import printable
from monitor.service.config_fingerprint import config_fingerprint
from monitor.service.memory import free_old_state
from monitor.service.setup import Setup, for_service, needing_a_restart
from monitor.settings import Settings
from monitor.settings.mistakes import SettingsError
from monitor.settings.tokens import Right
from monitor.track.reconcile import Effect, loss, note
from monitor.view.warnings.process import about_unreadable_baselines
from monitor.web.backend import SettingsChange, Unavailable

log = logging.getLogger(__name__)
Load = Callable[[str | None], Settings]
"""As at the start, or with a text in the place of the settings file. Raises `SettingsError`."""
_LOSSES_NAMED = 20


class Trial(NamedTuple):
    """What other settings would do to a process."""

    effects: list[Effect]
    commit: Callable[[], None]
    """Makes it so. It must be called before the process does anything else, or never."""


class Process(Protocol):
    def try_out(self, setup: Setup) -> Trial:
        """Raises `SettingsError` or `Unavailable`."""

    def publish(self) -> None: ...


class _Request(NamedTuple):
    text: str | None
    """Settings that are only to be tried."""
    is_forced: bool
    reply: Future[SettingsChange]


class Reloader:
    def __init__(self, load: Load, setup: Setup, *, is_worker: bool = False) -> None:
        self.setup, self._load, self._is_worker = setup, load, is_worker
        self.problem: str | None = None
        self._loaded_at = time.time()
        self._asked: SimpleQueue[_Request] = SimpleQueue()
        self._read: SimpleQueue[tuple[_Request, Setup | SettingsError]] = SimpleQueue()
        _warn_of_files(setup)
        Thread(target=self._read_all, name="settings", daemon=True).start()

    def reload(self, *, is_forced: bool = False) -> Future[SettingsChange]:
        """Any thread may call it, and the next."""
        return self._ask(_Request(None, is_forced, Future()))

    def preview(self, text: str) -> Future[SettingsChange]:
        return self._ask(_Request(text, False, Future()))

    def _ask(self, request: _Request) -> Future[SettingsChange]:
        # So that a caller who goes away cannot cancel it halfway.
        request.reply.set_running_or_notify_cancel()
        self._asked.put(request)
        return request.reply

    def _read_all(self) -> None:
        while True:
            request = self._asked.get()
            try:
                self._read.put((request, self._setup_from(request.text)))
            except SettingsError as error:
                self._read.put((request, error))
            except Exception as error:  # No later request would be answered.
                log.exception("The settings could not be read")
                self._read.put((request, SettingsError(f"reading failed with {error!r}")))

    def _setup_from(self, text: str | None) -> Setup:
        settings = for_service(self._load(text))
        return Setup.read(settings, self.setup, is_worker=self._is_worker)

    def serve(self, process: Process) -> None:
        """On the process's own thread."""
        while not self._read.empty():
            request, setup = self._read.get()
            outcome = self._outcome(process, request, setup)
            process.publish()
            free_old_state()
            if isinstance(outcome, Exception):
                request.reply.set_exception(outcome)
            else:
                request.reply.set_result(outcome)

    def _outcome(
        self, process: Process, request: _Request, setup: Setup | SettingsError
    ) -> SettingsChange | Exception:
        try:
            if isinstance(setup, SettingsError):
                raise setup
            if request.text is not None:
                return self._preview(process, setup)
            return self._reload(process, setup, request.is_forced)
        except (SettingsError, Unavailable) as error:
            if request.text is None:
                self.problem = str(error)
                log.error("The old settings stay in force: %s", self.problem)
            # Its frames would hold the pipeline that was tried.
            return error.with_traceback(None)

    def _reload(self, process: Process, setup: Setup, is_forced: bool) -> SettingsChange:
        if keys := needing_a_restart(self.setup.settings, setup.settings):
            raise SettingsError(f"only a restart can change {', '.join(keys)}")
        trial = process.try_out(setup)
        change = self._change(trial, setup)
        if change.drops and not is_forced:
            listed = change.drops[:_LOSSES_NAMED]
            if more := len(change.drops) - len(listed):
                listed.append(f"And {more:,} more.")
            advice = "these settings would drop learned state, which takes `f1mon reload --force`:"
            raise SettingsError("\n".join([advice, *map(printable, listed)]))
        trial.commit()
        self.setup, self.problem, self._loaded_at = setup, None, time.time()
        _warn_of_files(setup)
        log.info("Reloaded the settings")
        return change

    def _preview(self, process: Process, setup: Setup) -> SettingsChange:
        # Whoever sends a text chooses its files, and must learn nothing of what is in them.
        setup = replace(setup, faults=dict.fromkeys(setup.faults, ""))
        change = self._change(process.try_out(setup), setup)
        return replace(change, needs_restart=needing_a_restart(self.setup.settings, setup.settings))

    def _change(self, trial: Trial, setup: Setup) -> SettingsChange:
        old, new = self.setup.settings, setup.settings
        effects = [*trial.effects, *_opened(old, new)]
        if _counts_otherwise(old, new):
            effects.append(
                note(
                    "These settings change what workers count. Reload or restart `run` and every "
                    "`count` worker, since they must agree."
                )
            )
        return SettingsChange(
            drops=[effect.sentence for effect in effects if effect.is_loss],
            changes=[effect.sentence for effect in effects if not effect.is_loss],
            warnings=list(about_unreadable_baselines(setup.faults)),
        )

    def shown_in(self, health: Health) -> Health:
        return replace(health, reloads=Reloads(self._loaded_at, self.problem, self.setup.faults))


def _warn_of_files(setup: Setup) -> None:
    for warning in about_unreadable_baselines(setup.faults):
        log.error("%s", printable(warning))


def _opened(old: Settings, new: Settings) -> list[Effect]:
    """A file that is read while it is being written may lack the token, and be valid."""
    dropped = (right for right in Right if getattr(old, right) and not getattr(new, right))
    return [loss(f"Dropped the {right}, which is no longer set.") for right in dropped]


def _counts_otherwise(old: Settings, new: Settings) -> bool:
    topics = new.topic_sources if new.has_workers else ()
    return any(config_fingerprint(old, topic) != config_fingerprint(new, topic) for topic in topics)
