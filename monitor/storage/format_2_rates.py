"""A model's rows, from format 2, which had a scanner for each detector, into the fleet's tables.

A scanner's arrays go by row, or by line: one for each row and stream that had had a trial. The
baseline that was shown was a copy of the one that was tested, and from now on is both.
"""

from collections.abc import Container, Mapping

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detectors.floors import Floors
from monitor.alerts.detectors.shares import Shares
from monitor.alerts.f1_rows import is_watched
from monitor.alerts.feed import Recent
from monitor.alerts.learned import BY_SLICE
from monitor.alerts.macro_floor import Mark
from monitor.alerts.rates import limits
from monitor.alerts.rates.learning import events_for_next_fit
from monitor.alerts.rates.states import Phase
from monitor.alerts.rates.tables import NEVER, RateKind, Rates
from monitor.alerts.rates.watch import Watch
from monitor.alerts.share_rows import CONFIDENCE, MIX, OOD_SHARE
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.names import OOD, OUTSIDE, VERSION
from monitor.storage.format_1 import Plain

# A line's key has its row and stream, and a half hour's has its slot and whether it counts trials.
_ROW_SHIFT, _STREAM_SHIFT, _UNIT = 18, 11, 1 << 10


def take_f1(old: Plain, model: WatchedModel) -> None:
    watch, scanner, reference = model.f1.rows, old["scanner"], old["reference"]
    is_kept = is_watched(model)
    for place, of_slices, of_model in (
        ("committed", "baseline", "by_slice"),
        ("pending", "pending", "pending_by_slice"),
    ):
        counts, sums = Counts(**reference[of_slices]), Counts(**reference[of_model])
        counts = counts.where(is_kept[cells.slice_of(counts.keys)])
        _place(watch, counts + Counts(sums.keys + BY_SLICE, sums.values), place, model)
    for code in range(len(scanner["follows"])):
        if is_kept[code] or scanner["cusums"]["trigger"][code]:
            row = watch.add_row(model.slices[code], model)
            if not scanner["follows"][code] and model.slices[code][0] == VERSION:
                model.rates.rows.phase[row], pool = Phase.LEARNING, model.rates.rows.pool[row]
                streams = np.append(
                    watch.streams.ids[cells.slice_of(watch.streams.keys) == code], pool
                )
                model.rates.streams.held_to[streams] = streams
            classes = _streams_of_row(scanner, code)[1:]
            keys = code << cells.SLICE_SHIFT | classes << cells.CLASS_SHIFT
            _take_row(scanner, code, row, 0, classes, keys, watch, model)


def take_shares(old: Plain, model: WatchedModel) -> None:
    watch, segments = model.detector(Shares).rows, np.array([name for name, _ in model.slices])
    watch.cut, watch.two_sided = old["confidence"]["cut"], old["confidence"]["two_sided"]

    def of_row(keys: Ints, name: tuple[str, str]) -> Bools:
        is_score = cells.measure_of(keys) == Measure.CONFIDENCE
        of_slice = segments[cells.slice_of(keys)]
        wanted = OOD if name == OOD_SHARE else name[0]
        return np.asarray((of_slice == wanted) & (is_score == (name == CONFIDENCE)))

    recent = []
    of_segments = [(name, "") for name in sorted(set(segments.tolist()) - {"", OOD, VERSION})]
    for name in (MIX, CONFIDENCE, OOD_SHARE, *of_segments):
        if not (detector := old.get(name[1] or "segment_shares")):
            continue
        scanner, reference = detector["scanner"], detector["reference"]
        committed, pending = (Counts(**reference[part]) for part in ("baseline", "pending"))
        committed, pending = (held.where(of_row(held.keys, name)) for held in (committed, pending))
        counts = MinuteCounts(**reference["recent"])
        recent.append(counts.where(of_row(counts.keys, name)))
        if name == CONFIDENCE and watch.cut is None:
            watch.first_scores = pending
        elif len(scanner["lines"]):
            _place(watch, committed, "committed", model)
            _place(watch, pending, "pending", model)
            _take_share(scanner, name, watch, model)
    model.feeds[Source.TRAFFIC].recent = Recent(MinuteCounts.concat(recent).summed())


def _take_share(scanner: Plain, name: tuple[str, str], watch: Watch, model: WatchedModel) -> None:
    """All segments shared one row. Stream 0 never had a hit, unless it was the only one."""
    if not watch.has_row_for(name, model):
        return
    row, codes, pool = watch.add_row(name, model), _streams_of_row(scanner, 0)[1:], 0
    if name == OOD_SHARE:
        pool = next((code for code in codes.tolist() if model.slices[code] == OUTSIDE), 0)
    if name != MIX:
        codes = codes[[model.slices[code][0] == name[0] for code in codes.tolist()]]
    keys = codes << (cells.CLASS_SHIFT if name == MIX else cells.SLICE_SHIFT)
    _take_row(scanner, 0, row, pool, codes, keys, watch, model)
    rates = model.rates
    _take_streams(scanner, np.zeros(1, np.int64), rates.rows.spare[[row]], rates)
    if name[0] and rates.rows.phase[row] != Phase.LEARNING:
        # The share of predictions that have the segment had no stream.
        limits.fit(rates, np.array([row]), np.array([model.next_minute(Source.TRAFFIC)]))
        # One that came after the baseline is learned afresh, now or once its ticket has ended.
        if not rates.streams.bound[rates.rows.pool[row]] and not rates.rows.trigger[row]:
            rates.clear(np.array([row]))


def floor_name(key: str, names: Container[str]) -> str:
    """A key is `floor:AVERAGE:CLASS:HEIGHT`, after the figure and a space unless that is F1."""
    start, _, rest = key.partition("floor:")
    class_name, _, height = rest.partition(":")[2].rpartition(":")
    of_class = f"F1 of {class_name} at {height}"
    return of_class if not start and of_class in names else f"{start.strip() or 'F1'} at {height}"


def take_floors(old: Plain, model: WatchedModel) -> None:
    tests, rates = model.detector(Floors).tests, model.rates
    for key, scanner in old["rates"].items():
        test = tests.get(floor_name(key, tests))
        if test and test.macro:
            test.macro.is_open = bool(scanner["cusums"]["trigger"].any())
        elif test and len(scanner["lines"]):
            none = np.zeros(0, np.int64)
            _take_row(scanner, 0, test.rows[WHOLE], 0, none, none, test, model)
            test.hold_to_floor(model)
    for key, macro in old["macro"].items():
        if not (test := tests.get(floor_name(key, tests))):
            continue
        row = test.row(WHOLE, model)
        if new := test.macro:
            new.running, new.onset = macro["running"].astype(np.float64), macro["onset"]
            new.marks = [
                Mark(block, minute, at.astype(np.float64)) for block, minute, at in macro["marks"]
            ]
            new.is_open, new.opened_at = macro["is_open"], macro["opened_at"]
            rates.streams.observed[row.pool] = macro["observed"]
            rates.streams.expected[row.pool] = macro["expected"]
            rates.rows.dispersion_events[row.id] = rates.rows.events[row.id] = macro["labels"]
            if macro["labels"] >= tuning.ARM_AT:
                rates.rows.phase[row.id], rates.rows.first_minute[row.id] = Phase.ARMED, row.now
                limits.fit(rates, np.array([row.id]), np.array([row.now]))
        elif macro["is_open"]:
            row.open()
    onsets = (test.macro.onset for test in tests.values() if test.macro)
    model.detector(Floors).suspicious_since = min(filter(None, onsets), default=None)


def _place(watch: Watch, counts: Counts, column: str, model: WatchedModel) -> None:
    ids = watch.cells_of(MinuteCounts.at(-NEVER, counts), model)
    getattr(model.rates.cells, column)[ids] = counts.values


def _streams_of_row(scanner: Plain, row: int) -> Ints:
    lines = scanner["lines"]
    return np.asarray(lines[lines >> _ROW_SHIFT == row] & (1 << _ROW_SHIFT) - 1)


def _take_row(
    scanner: Plain,
    old: int,
    row: int,
    pool: int,
    codes: Ints,
    keys: Ints,
    watch: Watch,
    model: WatchedModel,
) -> None:
    """The old row's stream `pool` becomes the pool, and its `codes` the streams with the keys."""
    rates, baseline, cusums = model.rates, scanner["baseline"], scanner["cusums"]
    level, rows = baseline["level"], rates.rows
    rows.phase[row] = _phase(scanner, old)
    ids = watch.streams_of(keys, np.full(len(keys), row), np.full(len(keys), -NEVER), model)
    ids, line_keys = np.append(rows.pool[row], ids), old << _ROW_SHIFT | np.append(pool, codes)
    _take_streams(scanner, scanner["lines"].searchsorted(line_keys), ids, rates)
    if rows.kind[row] == RateKind.F1:
        ranks = rates.streams.rank[ids]
        rates.streams.share[ids[1:]] = ranks[1:] / max(ranks[0], 1)
    rates.streams.rank[ids[0]] = np.inf

    rows.first_minute[row] = level["first_minute"][old] or NEVER
    rows.events[row], rows.pending_events[row] = level["labels"][old], level["pending_labels"][old]
    rows.events_for_fit[row] = events_for_next_fit(level["labels_at_fit"][old])
    rows.allowance[row] = baseline["allowance"][old]
    rows.dispersion_events[row] = baseline["dispersion"]["labels"][old]
    rows.has_last_block[row] = baseline["dispersion"]["has_last_block"][old]
    volume = baseline["volume"]
    rows.volume_steps[row] = volume["minutes"][old]
    rows.volume_log_sum[row] = volume["log_sum"][old]
    rows.usual_volume[row] = volume["usual"][old] or np.inf
    stream_of = dict(zip(line_keys.tolist(), ids.tolist(), strict=True))
    # All segments had one row, so another of them may be past its limits beside the trigger's.
    peaks = rates.streams.evidence[ids].max(axis=1)
    strongest = int(ids[peaks.argmax()]) if peaks.max() > rows.threshold[row] else None
    if cusums["trigger"][old] and (
        trigger := stream_of.get(old << _ROW_SHIFT | cusums["trigger"][old] - 1, strongest)
    ):
        rank = rates.streams.rank[rates.streams.held_to[trigger]]
        rows.trigger[row], rows.trigger_rank[row] = trigger, max(cusums["trigger_rank"][old], rank)
        rows.began[row], rows.recovery[row] = cusums["began"][old], cusums["recovery"][old]
        rows.rejudge_at[row] = cusums["next_report"][old] or np.inf
    if first_minute := int(baseline["hours"]["first_minute"][old]):
        rows.hours_since[row] = first_minute
        _take_hours(baseline["hours"], old, stream_of, first_minute, rates)


def _phase(scanner: Plain, row: int) -> Phase:
    level = {
        name: scanner["baseline"]["level"][name][row]
        for name in ("armed", "frozen", "given", "is_strict")
    }
    if not level["armed"]:
        return Phase.FOLLOWING if scanner["follows"][row] else Phase.LEARNING
    if level["given"]:
        if level["is_strict"]:
            return Phase.UNPROVEN
        return Phase.GIVEN_FROZEN if level["frozen"] else Phase.GIVEN
    return Phase.FROZEN if level["frozen"] else Phase.ARMED


def _take_streams(scanner: Plain, lines: Ints, ids: Ints, rates: Rates) -> None:
    streams, baseline, cusums = rates.streams, scanner["baseline"], scanner["cusums"]
    level, design = baseline["level"], baseline["design"]
    streams.evidence[ids] = cusums["evidence"][lines]
    streams.suspicious_since[ids] = np.where(cusums["since"][lines], cusums["since"][lines], NEVER)
    streams.last_trial[ids] = cusums["last_trial"][lines]
    streams.level[ids], streams.bound[ids] = level["healthy"][lines], level["upper"][lines]
    streams.lately[ids] = streams.level[ids]
    streams.dispersion[ids] = np.maximum(level["dispersion"][lines], 1)
    streams.design_effect[ids], streams.rank[ids] = design["effect"][lines], level["trials"][lines]
    sums = design["errors"], design["trials"]
    squares = sums[0] + design["error_excess"], sums[1] + design["trial_excess"]
    streams.weights[ids] = np.column_stack([*sums, *squares])[lines]
    for name in baseline["dispersion"].keys() - {"labels", "has_last_block"}:
        getattr(streams, name)[ids] = baseline["dispersion"][name][lines]


def _take_hours(
    hours: Plain, old: int, stream_of: Mapping[int, int], first_minute: int, rates: Rates
) -> None:
    def streams_at(keys: Ints) -> Ints:
        lines, places = np.unique(keys >> _STREAM_SHIFT, return_inverse=True)
        return np.array([stream_of.get(line, 0) for line in lines.tolist()], np.int64)[places]

    def of_row(counts: Plain) -> Counts:
        bounds = np.array([old, old + 1]) << (_ROW_SHIFT + _STREAM_SHIFT)
        part = slice(*counts["keys"].searchsorted(bounds))
        return Counts(counts["keys"][part], counts["values"][part])

    counts = of_row(hours["today"]) + of_row(hours["earlier"])
    counts = counts.where(streams_at(counts.keys) > 0)
    of_errors, of_trials = counts.where(counts.keys & 1 == 0), counts.where(counts.keys & 1 == 1)
    errors, trials = np.zeros(len(of_trials)), of_trials.values / _UNIT
    errors[of_trials.keys.searchsorted(of_errors.keys)] = of_errors.values / _UNIT
    is_kept = (errors >= tuning.SLOT_ERRORS) | (trials >= tuning.SLOT_TRIALS)
    table, keys = rates.half_hours, of_trials.keys[is_kept]
    ids = table.allocate(len(keys))
    table.stream[ids] = streams_at(keys)
    table.errors[ids], table.trials[ids] = errors[is_kept], trials[is_kept]
    table.half_hour[ids] = first_minute // 60 * 2 + ((keys & (1 << _STREAM_SHIFT) - 1) >> 1)

    streams = streams_at(hours["table_ids"])
    weeks = rates.weeks.allocate(int(np.count_nonzero(streams)))
    rates.streams.week[streams[streams > 0]] = weeks
    rates.weeks.bound[weeks] = hours["upper"][streams > 0]
    rates.weeks.level[weeks] = hours["usual"][streams > 0]
