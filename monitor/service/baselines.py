"""Reads baseline files as `replay` reads any log, under the settings of the model they are for.

What `replay` would warn of goes with the baseline. A file that is certainly misread is refused.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import ValidationError

from monitor.alerts import tuning
from monitor.alerts.features.usual import FileFeatures
from monitor.arrays import Floats
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.features import count_features
from monitor.counts.sample import Sample
from monitor.counts.tally import ModelTally, TallyCells
from monitor.counts.weights import plain_keys
from monitor.events.columns import Events
from monitor.events.neighbors import FEWEST_ROWS
from monitor.files.reading import UnreadableLog
from monitor.fits import LONGEST
from monitor.names import DEFAULT_MODEL, UNANSWERED, VERSION, printable
from monitor.pipeline import Pipeline
from monitor.service.neighbors import read_neighbors
from monitor.service.replay import replay
from monitor.settings import ModelSettings, Settings, Source
from monitor.settings.mistakes import first_mistake
from monitor.track.features import FeatureVocabulary
from monitor.track.given import BaselineFile, Origin
from monitor.view.model import ModelView
from monitor.view.snapshot import ModelState
from monitor.view.warnings.coverage import about_coverage
from monitor.view.warnings.limits import about_limits
from monitor.view.warnings.misreading import about_misreading, misread_classes
from monitor.web.backend import BadBaseline, BaselineUpload

log = logging.getLogger(__name__)
_MOST_REJECTED = 0.1


@dataclass
class _InOrder:
    """What is learned from one model's rows one by one, which their counts would not tell."""

    vocabulary: FeatureVocabulary = field(default_factory=FeatureVocabulary)
    features: FileFeatures = field(default_factory=FileFeatures)
    rows: int = 0
    times: set[float] = field(default_factory=set)
    """A few, to tell whether the rows have an order in time."""
    values: blake2b = field(default_factory=blake2b)
    """A digest of the rows' features, in order."""
    ood_scores: list[Floats] = field(default_factory=list)


class BaselineReader:
    """Counts the files once, for every model that they name."""

    def __init__(
        self, paths: Sequence[str], settings: Settings, model: ModelSettings, version: str = ""
    ) -> None:
        alerts = model.alerts.model_copy(update={"enabled": False})
        # `label_sampling` describes production. A file's rows count by their own weights alone.
        for_file = model.model_copy(
            update={
                "alerts": alerts,
                "baseline": None,
                # Its features do not reach the tracker, which would then keep no sample.
                "examples": 1,
                "label_sampling": {},
                "shadow_versions": [],
            }
        )
        self._settings = settings.model_copy(update={"defaults": for_file, "models": {}})
        self._version, self._files = version, ", ".join(Path(path).name for path in paths)
        self._in_order: dict[str, _InOrder] = defaultdict(_InOrder)
        has_neighbors = settings.has_embeddings and not version
        self._neighbors = read_neighbors(paths, self._settings) if has_neighbors else {}
        self._snapshot = replay(
            paths,
            self._settings,
            screen=self._screen,
            is_baseline=True,
            neighbors_of=self._neighbors.get,
        )
        outcomes = self._snapshot.outcomes
        if not outcomes["accepted"] or outcomes["rejected"] > _MOST_REJECTED * outcomes["accepted"]:
            cause = "".join(f": {reject.detail}" for reject in self._snapshot.recent_rejects[:1])
            said = (
                f"{outcomes['accepted']:,} events were read and {outcomes['rejected']:,} rejected"
            )
            raise self._refusal(f"{said}, so it is no baseline{cause}")

    def _refusal(self, text: str) -> UnreadableLog:
        return UnreadableLog(printable(f"{self._files}: {text}"))

    def _screen(self, events: Events, pipeline: Pipeline) -> Events:
        if self._version:
            events = events.where(events.versions.mapped(lambda part: part[1] != self._version) < 1)
        models = events.model.compacted()
        for code in np.unique(models.codes).tolist():
            self._learn(
                models.names[code] or DEFAULT_MODEL, events.where(models.codes == code), pipeline
            )
        return replace(events, features=None)

    def _learn(self, model: str, events: Events, pipeline: Pipeline) -> None:
        learned = self._in_order[model]
        if "ood_score" in events.further:
            learned.ood_scores.append(events.column("ood_score"))
        if events.features is None or not (is_counted := events.features[:, 0] != 0).any():
            return
        if len(learned.times) < tuning.ARM_AT:
            learned.times.update(events.time[is_counted][: tuning.ARM_AT].tolist())
        entries = events.features[is_counted]
        counts = count_features(learned.rows + np.arange(len(entries)), entries)
        learned.rows += len(entries)
        # A row's sum does not depend on which columns its batch has.
        learned.values.update(entries.sum(axis=1).astype("<i8").tobytes())
        names = pipeline.aggregator.feature_names.of(model)
        learned.features.add(learned.vocabulary.encode(counts, names, self._settings.limits))

    def name_for(self, model: str) -> str:
        """The file's rows of that model, or all of them if it has only one."""
        found = self.names
        if model not in self._snapshot.models and len(found) > 1:
            raise self._refusal(f"it has the models {', '.join(found[:5])}, and none is {model}")
        return model if model in self._snapshot.models else found[0]

    @property
    def names(self) -> list[str]:
        return [name for name in self._snapshot.models if name not in self.strays]

    @cached_property
    def strays(self) -> set[str]:
        """Models with too few events for a baseline, beside one that has enough."""
        models = self._snapshot.models
        small = {name for name in models if models[name].events < tuning.FEWEST_LABELS}
        return small if len(small) < len(models) else set()

    def ood_threshold(self, name: str, quantile: float) -> float | None:
        """For a model that the file does not have, it is of all the file's rows.

        None if it has embeddings in place of scores, since their neighbors hold the threshold.
        """
        names = [name] if name in self.names else self.names
        parts = (part for model in names for part in self._in_order[model].ood_scores)
        scores = np.concatenate([np.zeros(0), *parts])
        if not len(scores := scores[np.isfinite(scores)]):
            if self._neighbors:
                return None
            raise self._refusal("it has no number at `fields.ood_score` to take a quantile of")
        # Just over it, so that scores which equal the quantile are in.
        return float(np.nextafter(np.quantile(scores, quantile, method="inverted_cdf"), np.inf))

    def _why_no_neighbors(self, state: ModelState) -> str:
        if not state.overall.traffic.total(Measure.EMBEDDINGS):
            said = "has no `fields.embedding`, so it does not say which are out of distribution"
        elif self._version:
            said = "sets only its version's F1. Embeddings are compared with the model's own file"
        else:
            said = f"has under {FEWEST_ROWS} distinct embeddings of one length up to {LONGEST:,}"
            said += ", so it does not say which are out of distribution"
        return f"{self._files} {said}."

    def baseline(self, name: str) -> BaselineFile:
        state, learned = self._snapshot.models[name], self._in_order[name]
        whole = state.overall.of_whole_model()
        origin = Origin(self._files, whole.total(Measure.PREDICTIONS), whole.total(Measure.LABELED))
        if origin.predictions < tuning.FEWEST_LABELS:
            raise self._refusal(
                f"a baseline takes {tuning.FEWEST_LABELS} events, and it has {origin.predictions}"
            )
        view, notes = ModelView(self._snapshot, state), list(self._snapshot.health.problems)
        misreadings = [found.text for found in misread_classes(view) if found.is_certain]
        misreadings += [reason.text for reason in view.withheld.ambiguous]
        if misreadings:
            raise self._refusal(f"it is no baseline as it is read: {misreadings[0]}")
        join = self._snapshot.join
        if unmatched := join.unmatched_labels if join else 0:
            text = (
                f"{unmatched:,} labels met no prediction, and are left out. With `join`, write "
                f"{UNANSWERED} as the prediction where the model gave none."
            )
            if unmatched > _MOST_REJECTED * origin.labels:
                raise self._refusal(text)
            notes.append(f"{self._files}: {text}")
        if rejected := self._snapshot.outcomes["rejected"]:
            notes.append(f"{self._files} has rows that were rejected: {rejected:,}.")
        if origin.labels < tuning.FEWEST_LABELS:
            notes.append(f"{self._files} has too few labels to set F1; see --label.")
        if self._settings.fields.features and not len(learned.vocabulary.features):
            notes.append(
                f"{self._files} has no `fields.features`, so they are learned from production."
            )
        neighbors = self._neighbors.get(name)
        if neighbors is None and self._settings.has_embeddings:
            notes.append(self._why_no_neighbors(state))
        notes += (f"{self._files}: {text}" for text in about_limits(view) + about_coverage(view))
        warnings = about_misreading(view)
        for text in (*notes, *(f"{self._files}: {warning}" for warning in warnings)):
            log.warning("%s", printable(text))
        records = learned.features.records(is_in_order=len(learned.times) > 1)
        tally = _tally(state)
        parts = tally.classes, tally.slices, [column.tolist() for column in tally.traffic.columns]
        of_counts = _digest((parts, records.usual.values.tolist()))
        of_features = _digest((learned.values.digest(), len(learned.times) > 1))
        digest = f"{of_counts}-{of_features}{neighbors.digest if neighbors else ''}"
        return BaselineFile(
            origin,
            tally,
            learned.vocabulary,
            records,
            digest,
            tuple(warnings),
            tuple(notes),
            Sample.of(state.sample.rows().without_ids()),
            neighbors,
        )


def _digest(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()


def _tally(state: ModelState) -> ModelTally:
    counts = state.overall.traffic + state.overall.labels
    is_kept = np.array([segment != VERSION for segment, _ in state.slices])
    counts = counts.where(is_kept[cells.slice_of(counts.keys)])
    # A baseline has no use for the weights of slices' confusions, and stored digests lack them.
    plain = plain_keys(counts.keys)
    is_confusion = cells.measure_of(plain) == Measure.SLICE_CONFUSION
    counts = counts.where(~is_confusion | (plain == counts.keys))
    keys = counts.keys
    table = TallyCells(
        minutes=np.zeros_like(keys),
        slices=(is_kept.cumsum() - 1)[cells.slice_of(keys)],
        measures=cells.measure_of(keys),
        classes=cells.class_of(keys),
        details=cells.detail_of(keys),
        counts=counts.values,
    )
    slices = [part for part, kept in zip(state.slices, is_kept.tolist(), strict=True) if kept]
    return ModelTally(list(state.classes), slices, table)


def read_upload(upload: BaselineUpload, settings: Settings) -> BaselineFile:
    """Each file keeps its name, so that `sources` applies to it. Raises `BadBaseline`."""
    given = {"date_order": upload.date_order, "sheet": upload.sheet, "fields": upload.fields}
    try:
        settings = settings.reading_all_as(
            Source(**{key: one for key, one in given.items() if one})
        )
    except ValidationError as error:
        keys, problem, _ = first_mistake(error, given)
        raise BadBaseline(f"{'.'.join(map(str, keys))}: {problem}") from None
    with TemporaryDirectory(prefix="f1mon-") as scratch:
        roots: dict[str, None] = {}
        try:
            for at, file in enumerate(upload.files):
                top, is_folder, _ = file.name.partition("/")
                folder = Path(scratch, "0" if is_folder else str(at))
                (path := folder / file.name).parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    raise UnreadableLog(printable(f"two files are called {file.name}"))
                path.write_bytes(file.data)
                roots[str(folder / top)] = None
            reader = BaselineReader(
                list(roots), settings, settings.model(upload.model), upload.version
            )
            read = reader.baseline(reader.name_for(upload.model))
        except (UnreadableLog, OSError) as error:
            raise BadBaseline(_as_sent(str(error), scratch)) from None
    return replace(read, notes=tuple(_as_sent(note, scratch) for note in read.notes))


def _as_sent(text: str, scratch: str) -> str:
    return re.sub(rf"{re.escape(scratch)}/\d+/", "", text)
