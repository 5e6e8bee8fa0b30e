"""The counts in a tally message. Reading checks every index that the tracker will rely on.

They are `_WireTally` as a MessagePack map, compressed with zlib. A table refers to its model's
classes and slices by their places in its lists, and `counts.cells` numbers the measures. A column
is `[lowest, width, bytes]`: each value less the lowest, as an unsigned little-endian integer of
that many bytes. `ModelTally` says what each table holds, and `tally_rows` has the sample.

A measure that `run` does not know is refused, so `run` must be upgraded before the workers.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor import feature_keys
from monitor.arrays import Ints, Narrow, narrowed, widened
from monitor.counts import stamps
from monitor.counts.cells import FIRST_EXTRA, MEASURE_NUMBERS, MEASURES
from monitor.counts.examples import Example, as_rows
from monitor.counts.features import KEY_BITS
from monitor.counts.rows import Rows, Stratum
from monitor.counts.sparse import NO_COUNTS, MinuteCounts
from monitor.counts.tally import WHOLE, ModelTally, Slice, Tally, TallyCells
from monitor.health import RecentReject
from monitor.kafka.tally_message import Natural, Unusable, is_time
from monitor.kafka.tally_rows import WireRows, from_wire, to_wire
from monitor.names import OTHER

MOST_BYTES = 64 << 20
"""Of counts before compression."""


class _WireCells(NamedTuple):
    """Stored as an array, so the order is part of the format."""

    minutes: Narrow
    slices: Narrow
    measures: Narrow
    classes: Narrow
    details: Narrow
    counts: Narrow


class _WireModel(msgspec.Struct, omit_defaults=True):
    """A `ModelTally` as it is sent. The field names are part of the format."""

    classes: list[str]
    slices: list[Slice]
    traffic: _WireCells
    labeled: _WireCells
    last_prediction: float | None
    last_label: float | None
    features: tuple[Narrow, Narrow, Narrow] | None = None
    """Minutes, keys and counts. `feature_keys` defines the keys."""
    feature_names: dict[int, str] = {}
    examples: list[Example] = []
    """Only 0.2 wrote these, and `withdrawn_examples`."""
    sample: WireRows | None = None
    corrections: _WireCells | None = None
    """This and the following come only from a join."""
    has_moves: bool = False
    withdrawn_examples: list[Example] = []
    late: _WireCells | None = None
    late_corrections: _WireCells | None = None


class _WireTally(msgspec.Struct):
    """A `Tally` as it is sent, with the worker's latest rejects."""

    models: dict[str, _WireModel]
    outcomes: dict[str, Natural]
    rejects: dict[str, Natural]
    recent_rejects: list[RecentReject]
    """Without their payloads."""


def encode(tally: Tally, recent_rejects: Sequence[RecentReject] = ()) -> bytes | None:
    """None when it is over `MOST_BYTES`."""
    models = {
        name: _WireModel(
            model.classes,
            model.slices,
            _narrowed(model.traffic),
            _narrowed(model.labeled),
            model.last_prediction,
            model.last_label,
            _narrowed_features(model.features),
            model.feature_names,
            [],
            to_wire(model.sample),
            _narrowed(model.corrections) if len(model.corrections) else None,
            model.has_moves,
            [],
            _narrowed(model.late) if len(model.late) else None,
            _narrowed(model.late_corrections) if len(model.late_corrections) else None,
        )
        for name, model in tally.models.items()
    }
    rejects = {str(reason): count for reason, count in tally.rejects.items()}
    # A detail may quote a name from the input, lone surrogates and all.
    recent = [r._replace(detail=r.detail.encode(errors="replace").decode()) for r in recent_rejects]
    plain = msgspec.msgpack.encode(_WireTally(models, dict(tally.outcomes), rejects, recent))
    return zlib.compress(plain, 1) if len(plain) <= MOST_BYTES else None


def decode(data: bytes) -> tuple[Tally, list[RecentReject]]:
    """Raises `Unusable`."""
    if not data:
        return Tally(), []
    try:
        counts = msgspec.msgpack.decode(
            zlib.decompressobj().decompress(data, MOST_BYTES), type=_WireTally
        )
        models = {name: _checked(model) for name, model in counts.models.items()}
        _require(all(is_time(reject.time) for reject in counts.recent_rejects))
    except (zlib.error, msgspec.DecodeError, ValueError, OverflowError):
        raise Unusable("is damaged (its counts cannot be read)") from None
    return Tally(models, Counter(counts.outcomes), Counter(counts.rejects)), counts.recent_rejects


def _narrowed(cells: TallyCells) -> _WireCells:
    return _WireCells(*map(narrowed, cells.columns))


def _checked(model: _WireModel) -> ModelTally:
    for names, first in ((model.classes, OTHER), (model.slices, WHOLE)):
        _require(names[:1] == [first] and len(set(names)) == len(names))
    _require(is_time(model.last_prediction) and is_time(model.last_label))
    _require(all(is_time(example.time) for example in model.examples))
    _require(all(0 <= key < 1 << KEY_BITS for key in model.feature_names))
    return ModelTally(
        model.classes,
        model.slices,
        _widened(model.traffic, model, is_signed=model.has_moves),
        _widened(model.labeled, model),
        _widened(model.corrections, model, is_signed=True),
        _widened(model.late, model, is_stamped=True),
        _widened(model.late_corrections, model, is_signed=True, is_stamped=True),
        has_moves=model.has_moves,
        last_prediction=model.last_prediction,
        last_label=model.last_label,
        features=_widened_features(model.features),
        feature_names=model.feature_names,
        sample=_sample(model),
    )


def _sample(model: _WireModel) -> list[Rows]:
    parts = [as_rows(model.examples), as_rows(model.withdrawn_examples, Stratum.WITHDRAWN)]
    return [from_wire(model.sample)] if model.sample else list(filter(len, parts))


def _narrowed_features(counts: MinuteCounts) -> tuple[Narrow, Narrow, Narrow] | None:
    if not len(counts):
        return None
    return narrowed(counts.minutes), narrowed(counts.keys), narrowed(counts.values)


def _widened_features(table: tuple[Narrow, Narrow, Narrow] | None) -> MinuteCounts:
    if table is None:
        return NO_COUNTS
    minutes, keys, values = map(widened, table)
    _require(0 < len(minutes) == len(keys) == len(values) and values.min() >= 0)
    _require(is_time(int(minutes.min()) * 60) and is_time(int(minutes.max()) * 60))
    _require_below(keys, 1 << KEY_BITS)
    is_sum = feature_keys.kind_of(keys) == feature_keys.Kind.SUM
    _require(bool((feature_keys.code_of(keys[is_sum]) <= feature_keys.SQUARED_FINGERPRINTS).all()))
    return MinuteCounts(minutes, keys, values)


def _widened(
    table: _WireCells | None,
    model: _WireModel,
    *,
    is_signed: bool = False,
    is_stamped: bool = False,
) -> TallyCells:
    cells = TallyCells(*map(widened, table or ()))
    _require(all(len(column) == len(cells) for column in cells.columns))
    if not len(cells):
        return cells
    # A number that is no measure has no details, so every cell of it is refused.
    details = np.zeros(MEASURE_NUMBERS, np.int64)
    for measure, traits in MEASURES.items():
        details[measure] = len(model.classes) if traits.detail_is_class else traits.details
    minutes = stamps.counted_at(cells.minutes) if is_stamped else cells.minutes
    _require(is_time(int(minutes.min()) * 60) and is_time(int(minutes.max()) * 60))
    _require_below(cells.slices, len(model.slices))
    _require_below(cells.classes, len(model.classes))
    _require_below(cells.measures, len(details))
    _require_below(cells.details, details[cells.measures])
    _require(is_signed or bool((cells.counts[cells.measures < FIRST_EXTRA] >= 0).all()))
    return cells


def _require_below(codes: Ints, ends: Ints | int) -> None:
    _require(codes.min() >= 0 and bool((codes < ends).all()))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("out of range")
