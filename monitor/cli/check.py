"""`f1mon check`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from time import time as now
from typing import Annotated

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from monitor.cli import reading
from monitor.cli.common import Config, fail, start_logging
from monitor.cli.tables import console, line
from monitor.files.log import UnreadableLog, open_log
from monitor.kafka.clients import client_name
from monitor.kafka.sample import sample
from monitor.names import printable
from monitor.service.baselines import SettingsBaselines, with_ood_thresholds
from monitor.service.inspection import BYTES_PER_ENTRY, Findings, Forecast, Inspection
from monitor.service.proposal import as_yaml, propose
from monitor.settings import Settings

_TIMEOUT = 15.0
_LONGEST_CELL = 80
_IGNORED_SHOWN = 50


def check(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Sample these, not Kafka.")
    ] = None,
    config: Config = None,
    count: Annotated[
        int, typer.Option("--sample", min=1, max=100_000, help="Messages to read from each topic.")
    ] = 1000,
    label: reading.Label = None,
    prediction: reading.Prediction = None,
    time: reading.Time = None,
    score: reading.Score = None,
    probabilities: reading.Probabilities = None,
    segment: reading.Segments = None,
    date_order: reading.Dates = None,
    sheet: reading.Sheet = None,
    task: reading.Task = None,
    positive: reading.Positive = None,
    threshold: reading.Threshold = None,
) -> None:
    """Validate the settings, connect, and show how real messages are read. Changes nothing."""
    start_logging(timestamps=False)
    settings = reading.settings_with(
        config,
        label=label,
        prediction=prediction,
        time=time,
        score=score,
        probabilities=probabilities,
        segments=segment,
        date_order=date_order,
        sheet=sheet,
        task=task,
        positive=positive,
        threshold=threshold,
    )
    out = console()
    try:
        resolved = with_ood_thresholds(settings)
        SettingsBaselines.read(resolved)
    except UnreadableLog as error:
        fail(error)
    out.print(Text("The settings are valid.", style="bold"))
    inspection = Inspection(resolved, now())
    problem, rate = None, None
    if files:
        found = list(_from_files(files, settings, count, inspection, out))
    elif kafka := settings.kafka:
        sampled = sample(kafka, kafka.topics, settings.topic_formats, count, _TIMEOUT)
        problem, found, rate = sampled.problem, [], 0.0
        if sampled.batches:
            out.print(
                line(
                    f"Connected to {', '.join(kafka.bootstrap_servers)} with {client_name(kafka)}."
                )
            )
        for topic, batches in sampled.batches.items():
            title = f"Topic {topic}, {sampled.partitions[topic]} partitions"
            title += f", about {sampled.rates[topic]:,.1f} messages a second"
            found.append(inspection.read(title, topic, batches, settings.source(topic), live=True))
            rate += sampled.rates[topic] * found[-1].predictions / max(found[-1].messages, 1)
    else:
        out.print(line("No `kafka` is set, so events will come only by POST /api/v1/events."))
        out.print(line("To see how some would be read, give a file of them: f1mon check FILE"))
        return
    for findings in found:
        for part in _findings(findings):
            out.print(part)
    if any(findings.events for findings in found):
        for part in _forecast(inspection.forecast(), settings, rate):
            out.print(part)
    if found:
        out.print(Text("\nA settings file for this input", style="bold"))
        # Not through the console, which would wrap long lines.
        print(as_yaml(propose(settings, found), sys.stdout.encoding), end="")
    if problem:
        fail(problem)
    if unusable := [own.title.partition(",")[0] for own in found if own.rejects and not own.events]:
        fail(f"no usable event in the sample of: {', '.join(unusable)}")


def _from_files(
    files: list[str], settings: Settings, count: int, inspection: Inspection, out: Console
) -> Iterator[Findings]:
    for path in files:
        try:
            with open_log(path, settings) as log:
                batches, left = [], count
                for batch in log.batches():
                    batches.append(replace(batch, messages=batch.messages[:left]))
                    if not (left := left - len(batches[-1].messages)):
                        break
                yield inspection.read(
                    f"File {log.name}", path, batches, log.source, columns=log.columns
                )
                for note in log.notes:
                    out.print(line(note, "yellow"))
        except UnreadableLog as error:
            fail(error)


def _findings(findings: Findings) -> Iterator[RenderableType]:
    yield Text(f"\n{printable(findings.title)}", style="bold")
    rejected = findings.rejects.total()
    yield line(
        f"{findings.messages:,} messages: {findings.events:,} events, {rejected:,} rejected."
    )
    if examples := findings.examples:
        keys = [key for key in examples[0] if any(own[key] is not None for own in examples)]
        table = Table(box=box.SIMPLE_HEAD)
        for key in keys:
            table.add_column(key, overflow="fold", no_wrap=key == "time")
        for own in examples:
            cells = ("-" if own[key] is None else str(own[key])[:_LONGEST_CELL] for key in keys)
            table.add_row(*(Text(printable(cell)) for cell in cells))
        yield table
    for reason, count in findings.rejects.most_common():
        yield line(f"{count:,} {reason}, such as {findings.first_rejects[reason]}", "yellow")
    if findings.ignored:
        more = len(findings.ignored) - _IGNORED_SHOWN
        names = ", ".join(findings.ignored[:_IGNORED_SHOWN]) + (
            f" and {more:,} more" if more > 0 else ""
        )
        yield line(f"These fields will be ignored: {names}")
    if not (findings.predictions and findings.labels):
        absent = "label" if findings.predictions else "prediction"
        yield line(f"No event has a {absent}. If a field holds it, name that in `fields.{absent}`.")
    if findings.suggestions:
        yield line("These paths look like fields that were not found:")
        yield line("  fields:")
        for name, (best, *others) in findings.suggestions.items():
            alternatives = f"  # or {', '.join(others[:3])}" if others else ""
            yield line(f"    {name}: {best}{alternatives}")


def _forecast(
    forecast: Forecast, settings: Settings, per_second: float | None
) -> Iterator[RenderableType]:
    yield Text("\nWhat to expect", style="bold")
    yield from (line(f"Model {name}: {shape}.") for name, shape in forecast.models.items())
    yield line(
        f"About {forecast.series:,} series, and more with every name that the sample missed."
    )
    if (join := settings.join) and per_second is not None:
        horizons = [own.horizon for own in map(settings.join_of, forecast.models) if own]
        entries = round(per_second * max(horizons, default=join.horizon))
        size = f"{entries:,} ids, {entries * BYTES_PER_ENTRY / 1e6:,.0f} MB on disk"
        yield line(f"At this rate the join grows to about {size}.")
        if entries > join.max_entries:
            advice = "Raise it, or shorten join.horizon."
            yield line(f"That is past join.max_entries ({join.max_entries:,}). {advice}", "yellow")
    yield from (line(warning, "yellow") for warning in forecast.warnings)
