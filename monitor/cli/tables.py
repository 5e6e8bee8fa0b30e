"""A report for a terminal. Names go in as `Text`, so they are never read as markup."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from monitor.alerts import wording
from monitor.arrays import Numbers
from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.tally import WHOLE
from monitor.events.times import iso
from monitor.metrics.baseline import TEST_F1
from monitor.metrics.classes import CLASS_F1, CLASSES
from monitor.metrics.classification import AVERAGED_F1, AVERAGED_PRECISION, AVERAGED_RECALL
from monitor.metrics.estimate import ESTIMATED_F1, ESTIMATED_INTERVAL
from monitor.metrics.fairness import RATES
from monitor.metrics.headline import HEADLINE_INTERVAL, HEADLINE_PRECISION, LABELED
from monitor.metrics.layout import TextMetric, breakdowns, in_text
from monitor.metrics.metric import Breakdown, Metric
from monitor.metrics.slice_counts import SliceCounts
from monitor.metrics.sources import is_judges
from monitor.metrics.values import PlainValue, SliceScores, plain_values, values_of
from monitor.metrics.withheld import Why
from monitor.names import printable, slice_name
from monitor.scores.fairness import is_group
from monitor.view import labels
from monitor.view.drift import drift
from monitor.view.fairness import SegmentFairness, fairness
from monitor.view.incidents import where
from monitor.view.model import OVERALL, ModelView, model_views
from monitor.view.report import Report
from monitor.view.snapshot import Snapshot
from monitor.web.page.formats import duration

MOST_ROWS = 20
_ENDINGS = {"superseded": "superseded", "merged": "merged", "retired": "its version stopped"}
_IDS_SHOWN, _PLACES_SHOWN = 5, 8
_MOVES_SHOWN = 5


class TextRow(NamedTuple):
    """A row's name, and its figures in the order of the columns."""

    name: str
    figures: Sequence[PlainValue]


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 100)


def _cell(value: PlainValue) -> Text:
    if value is None:
        return Text("-", style="dim")
    if isinstance(value, list):
        low, high = value
        return Text(f"{low:.3f} to {high:.3f}", style="dim")
    return Text(f"{value:.4f}" if isinstance(value, float) else f"{value:,}")


def table(
    headings: Iterable[str], rows: list[TextRow], more: str = "", most: int = MOST_ROWS
) -> RenderableType:
    first, *others = headings
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, caption_justify="left")
    made.add_column(Text(printable(first)), overflow="fold")
    for heading in others:
        made.add_column(heading, justify="right", no_wrap=True)
    for row in rows[:most]:
        made.add_row(Text(printable(row.name)), *map(_cell, row.figures))
    if len(rows) > most:
        made.caption = f" and {len(rows) - most:,} more{more}; see --format json"
    return Padding(made, (1, 0, 0, 1), expand=False)


def line(text: str, style: str = "") -> RenderableType:
    return _indented(Text(printable(text), style=style))


def _indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _figures(figures: Mapping[str, PlainValue]) -> str:
    return ", ".join(
        f"{name} {_cell(value).plain}" for name, value in figures.items() if value is not None
    )


def _worst_first(headings: list[str], rows: list[TextRow], f1: Numbers) -> RenderableType:
    """A table that is cut short keeps the rows with the lowest F1."""
    if len(rows) > MOST_ROWS:
        rows = [rows[place] for place in np.argsort(np.nan_to_num(f1), kind="stable").tolist()]
    return table(headings, rows, " with higher F1")


def render(report: Report, snapshot: Snapshot) -> Iterator[RenderableType]:
    """The models' scores come from the snapshot, and everything else from its report."""
    outcomes = ", ".join(f"{total:,} {what}" for what, total in report["events"].items() if total)
    timed = report["since"] and not report["now"].startswith("1970-01-01T00:00:00")
    period = f", from {report['since']} to {report['now']}" if timed else ""
    yield Text(f"Events: {outcomes or 'none'}{period}")
    if join := report.get("join"):
        totals = {key.replace("_", " "): total for key, total in join.items() if total}
        yield Text(f"Join: {_figures(totals)}")
    for view in model_views(snapshot):
        task = view.task
        kind = f"  {task.name}" + (f", headline is {task.average} F1" if task.has_classes else "")
        yield Text.assemble("\n", (printable(view.name), "bold"), (kind, "dim"))
        yield from _model(view)
        for move in [it for it in view.state.learned.moves if it.slice == WHOLE][-_MOVES_SHOWN:]:
            yield line(f"{iso(move.time)}  {wording.move(move, view.name)}.")
    yield Text(f"\nIncidents: {len(report['incidents']) or 'none'}", style="bold")
    for incident in report["incidents"]:
        how = _ENDINGS.get(incident["resolution"], "resolved")
        ended = f"{how} {incident['resolved']}" if incident["resolved"] else "still open"
        if "late_labels" in incident["explanation"]:
            ended = f"began {incident['began']}, {ended}"
        place = where(incident["model"], incident["segment"], incident["segment_value"])
        style = "red" if incident["kind"] == "f1_drop" else "yellow"
        yield line(f"{incident['opened']}  {incident['kind']}  {place}  ({ended})", style)
        yield from (_indented(line(text)) for text in _findings(incident))
    if report["warnings"]:
        yield Text("\nWarnings", style="bold")
        yield from (line(warning, "yellow") for warning in report["warnings"])


def _findings(incident: Report) -> Iterator[str]:
    yield incident["summary"]
    if pocket := incident["pocket"]:
        inside = wording.rounded(pocket["f1_inside"])
        outside = wording.rounded(pocket["f1_outside"])
        share = f"{pocket['share']:.0%} of the labels"
        yield f"Pocket: {share}; {pocket['figure']} {inside} there and {outside} elsewhere"
    for group in incident["new_traffic"]:
        answers = ", ".join(f"{name} ({share:.0%})" for name, share in group["predictions"].items())
        parts = [f"New traffic: {group['share']:.0%} of what is out"]
        parts += [f"answered with {answers}"] if answers else []
        parts += [] if group["f1"] is None else [f"F1 {wording.rounded(group['f1'])}"]
        parts += [f"such as {', '.join(ids[:3])}"] if (ids := group.get("examples")) else []
        yield "; ".join(parts)
    if ids := incident["examples"][:_IDS_SHOWN]:
        yield f"Examples: {', '.join(ids)}"


def _slice_columns(view: ModelView) -> dict[str, Metric]:
    shown = {"n": LABELED, view.task.headline_name: AVERAGED_F1, "95% interval": HEADLINE_INTERVAL}
    if view.task.has_classes:
        # That of one class outlasts a bias that the average does not.
        precision = HEADLINE_PRECISION if view.task.average == "binary" else AVERAGED_PRECISION
        shown |= {"precision": precision, "recall": AVERAGED_RECALL}
    if view.state.given.origins:
        shown["test F1"] = TEST_F1
    return shown


def _model(view: ModelView) -> Iterator[RenderableType]:
    segments = dict(view.segment_values(view.state.overall))
    windows = {window: [WHOLE_MODEL] for window in view.state.windows}
    counts = view.counts({OVERALL: [WHOLE_MODEL, *segments], **windows})
    shown = _slice_columns(view)
    columns = [plain_values(values_of(metric, counts)) for metric in shown.values()]
    figures = list(zip(*columns, strict=True))
    spans: list[TextRow] = []
    rows_by_segment: dict[str, list[int]] = {}
    value_names: dict[int, str] = {}
    for row, (span, code) in enumerate(zip(counts.spans, counts.codes, strict=True)):
        if code == WHOLE_MODEL:
            spans.append(TextRow(span if span == OVERALL else f"last {span}", figures[row]))
        else:
            segment, value = segments[code]
            rows_by_segment.setdefault(segment, []).append(row)
            value_names[row] = value

    yield table(["", *shown], spans)
    if view.label_lag:
        ending = "Every span" if view.state.immature else "Each window"
        yield line(
            f"{ending} ends {duration(view.label_lag)} ago, so that its labels have come. "
            f"Labels that wait until they are mature: {view.state.immature_labels:,}."
        )
    overall = SliceScores(counts)
    shortest = min(windows, key=view.snapshot.settings.window_minutes.__getitem__)
    yield from (line(note) for note in labels.notes(view, shortest, overall))
    judged_rows = is_judges(counts).nonzero()[0].tolist()
    if judged := [_place(view, counts, row) for row in judged_rows if row]:
        yield line(f"For {listed(judged, _PLACES_SHOWN)}, the {labels.JUDGES}.", "yellow")
    yield from _withheld(view, counts)
    if by_source := labels.sources(view):
        rows_of_sources = [TextRow(name, list(figures)) for name, figures in by_source.items()]
        yield table(["source of labels", "n", "audits", "agreement"], rows_of_sources)
    yield from _estimates(counts, spans)
    if figures_of_model := _figures({m.title: overall.figure(m.metric) for m in in_text(counts)}):
        yield from (Text(), line(figures_of_model))
    for by in breakdowns(counts):
        yield from _breakdown(overall, by, view.test_class_f1())
    for segment, rows in rows_by_segment.items():
        named = [TextRow(value_names[row], figures[row]) for row in rows]
        yield _worst_first([segment, *shown], named, values_of(AVERAGED_F1, counts)[rows])
    for fair in fairness(view, counts, OVERALL):
        yield from _fairness(fair)
    if view.state.features and (features := (found := drift(view, view.longest_window)).features):
        inputs = [
            TextRow(name, [feature.missing_share, feature.usual_missing_share, feature.drift])
            for name, feature in features.items()
        ]
        yield table([f"feature, last {view.longest_window}", "missing", "usually", "drift"], inputs)
        yield from (line(reason.text) for reason in found.withheld)


def _estimates(counts: SliceCounts, spans: list[TextRow]) -> Iterator[RenderableType]:
    is_whole = np.array(counts.codes) == WHOLE_MODEL
    columns = (
        plain_values(values_of(of, counts)[is_whole]) for of in (ESTIMATED_F1, ESTIMATED_INTERVAL)
    )
    rows = [TextRow(span.name, figures) for span, *figures in zip(spans, *columns, strict=True)]
    # Everything read is calibrated on its own labels, so if all have one it only repeats F1.
    first = 1 if counts.labeled[0] >= counts.predictions[0] else 0
    if rows := [row for row in rows[first:] if row.figures[0] is not None]:
        average = "F1" if counts.task.average == "binary" else "micro F1"
        yield table(["estimated from scores", average, "interval"], rows)


def _place(view: ModelView, counts: SliceCounts, row: int) -> str:
    code = counts.codes[row]
    return counts.spans[row] if code == WHOLE_MODEL else slice_name(*view.slices[code])


def _withheld(view: ModelView, counts: SliceCounts) -> Iterator[RenderableType]:
    """The warnings have the whole model's reasons in full."""
    places: dict[Why, list[str]] = {}
    for row, reasons in sorted(counts.withheld.items()):
        for reason in reasons:
            places.setdefault(reason.why, []).append(_place(view, counts, row))
    for why, names in places.items():
        what = f"Some figures are withheld for {why.replace('_', ' ')}"
        yield line(f"{what}: {listed(names, _PLACES_SHOWN)}", "yellow")


def _column(scores: SliceScores, shown: TextMetric) -> list[PlainValue]:
    values = scores.column(shown.metric)
    return plain_values(values.round().astype(int) if shown.place.is_count else values)


def _breakdown(
    scores: SliceScores, by: Breakdown, tested: Mapping[str, float]
) -> Iterator[RenderableType]:
    shown, names = in_text(scores.counts, by), scores.names(by)
    if not shown or not names:
        return
    headings = [by.label, *(column.title for column in shown)]
    columns = [_column(scores, column) for column in shown]
    if by is CLASSES and tested:
        headings.append("test F1")
        columns.append([tested.get(name) for name in names])
    rows = list(map(TextRow, names, zip(*columns, strict=True)))
    if by is CLASSES:
        yield _worst_first(headings, rows, scores.column(CLASS_F1))
    else:
        yield table(headings, rows)


def _fairness(fair: SegmentFairness) -> Iterator[RenderableType]:
    decided = fair.as_decided
    rates = {rate.text_title: rate for rate in RATES if rate.text_title}
    rows = [
        TextRow(
            name if decided.in_gaps[group] else f"{name} (small)" if is_group(name) else name,
            [decided.labeled[group], *(decided.rate(rate, group) for rate in rates.values())],
        )
        for group, name in enumerate(decided.names)
    ]
    yield table([f"fairness by {fair.segment}", "n", *rates], rows)
    gaps = {gap.text_title: value for gap, value in decided.gaps.items() if gap.text_title}
    yield line(_figures(gaps))
