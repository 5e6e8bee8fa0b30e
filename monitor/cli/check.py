"""`f1mon check`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import time as now
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from monitor.cli import reading
from monitor.cli.client import LONG_SECONDS, change_lines, tell
from monitor.cli.common import Config, fail, failing_on_file_errors, start_logging
from monitor.cli.config.syntax import read_text
from monitor.cli.tables import console, line, listed
from monitor.events.batch import Reason
from monitor.files.log import open_logs
from monitor.kafka.clients import client_name
from monitor.kafka.framing import missing_library
from monitor.kafka.sample import sample
from monitor.names import printable
from monitor.service.advice import advise
from monitor.service.inspection import BYTES_PER_ENTRY, Findings, Forecast, Inspection, Sample
from monitor.service.proposal import as_yaml, propose
from monitor.service.settings_baselines import SettingsBaselines, with_ood_thresholds
from monitor.settings import Fields, Settings

_TIMEOUT = 15.0
_LONGEST_CELL = 80
_IGNORED_SHOWN = 50


@reading.takes(reading.COLUMNS | reading.MODEL)
def check(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Sample these, not Kafka.")
    ] = None,
    config: Config = None,
    count: Annotated[
        int, typer.Option("--sample", min=1, max=100_000, help="Messages to read from each topic.")
    ] = 1000,
    urls: Annotated[
        list[str] | None,
        typer.Option(
            "--url", metavar="URL", help="Say what the settings would do to this monitor."
        ),
    ] = None,
    *,
    flags: reading.Flags,
) -> None:
    """Validate the settings, connect, and show how real messages are read. Changes nothing."""
    start_logging(timestamps=False)
    settings = reading.settings_with(config, flags)
    out = console()
    if urls:
        _preview(config, urls, settings)
    with failing_on_file_errors():
        resolved = with_ood_thresholds(settings)
        baselines = SettingsBaselines.read(resolved)
    out.print(Text("The settings are valid.", style="bold"))
    inspection = Inspection(resolved, now(), baselines.neighbors)
    problem, rate = None, None
    if files:
        found = list(map(inspection.read, _from_files(files, settings, count, out)))
    elif kafka := settings.kafka:
        if refusal := missing_library(settings.topic_sources):
            fail(refusal)
        sampled = sample(kafka, kafka.topics, settings.topic_sources, count, _TIMEOUT)
        problem, found, rate = sampled.problem, [], 0.0
        if sampled.batches:
            servers = ", ".join(kafka.bootstrap_servers)
            out.print(line(f"Connected to {servers} with {client_name(kafka)}."))
        for topic, batches in sampled.batches.items():
            title = f"Topic {topic}, {sampled.partitions[topic]} partitions"
            title += f", about {sampled.rates[topic]:,.1f} messages a second"
            found.append(
                inspection.read(Sample(title, topic, batches, settings.source(topic), is_live=True))
            )
            rate += sampled.rates[topic] * found[-1].predictions / max(found[-1].messages, 1)
    else:
        out.print(line("No `kafka` is set, so events will come only by POST /api/v1/events."))
        out.print(line("To see how some would be read, give a file of them: f1mon check FILE"))
        return
    advice = advise(resolved, found, now())
    for findings, advised in zip(found, advice.samples, strict=True):
        for part in _findings(findings, advised.source.fields):
            out.print(part)
    if any(findings.events for findings in found):
        for part in _forecast(inspection.forecast(), settings, rate):
            out.print(part)
    if found:
        out.print(Text("\nA settings file for this input", style="bold"))
        # Not through the console, which would wrap long lines.
        print(as_yaml(propose(settings, advice), sys.stdout.encoding), end="")
    if problem:
        fail(problem)
    if unusable := [
        read.sample.title.partition(",")[0] for read in found if read.rejects and not read.events
    ]:
        fail(f"no usable event in the sample of: {', '.join(unusable)}")


def _preview(config: Path | None, urls: list[str], settings: Settings) -> None:
    """The monitor is sent the file itself, since it has its own variables and flags to add."""
    if config is None:
        fail("--url needs --config, with the new settings")

    def outcome(reply: dict[str, Any]) -> Iterator[str]:
        if keys := reply["needs_restart"]:
            yield f"only a restart can change {', '.join(keys)}"
        if reply["drops"]:
            yield "these settings would drop learned state, so a reload needs --force"
        else:
            yield "these settings would drop no learned state"
        yield from (f"it would say: {said}" for said in change_lines(reply))

    body = {"settings": read_text(config)}
    tell("/api/v1/settings/check", body, urls, settings, outcome, LONG_SECONDS)


def _from_files(files: list[str], settings: Settings, count: int, out: Console) -> Iterator[Sample]:
    """A folder is sampled by its first file that has rows."""
    with failing_on_file_errors():
        for path in files:
            for log in open_logs([path], settings, whole_rows=True):
                batches, left = [], count
                for batch in log.batches():
                    batches.append(replace(batch, messages=batch.messages[:left]))
                    if not (left := left - len(batches[-1].messages)):
                        break
                for note in log.notes:
                    out.print(line(note, "yellow"))
                if batches or not Path(path).is_dir():
                    yield Sample(f"File {log.name}", path, batches, log.source)
                    break


def _findings(findings: Findings, advised: Fields) -> Iterator[RenderableType]:
    yield Text(f"\n{printable(findings.sample.title)}", style="bold")
    rejected = findings.rejects.total()
    yield line(
        f"{findings.messages:,} messages: {findings.events:,} events, {rejected:,} rejected."
    )
    if examples := findings.examples:
        keys = [key for key in examples[0] if any(row[key] is not None for row in examples)]
        table = Table(box=box.SIMPLE_HEAD)
        for key in keys:
            table.add_column(key, overflow="fold", no_wrap=key == "time")
        for row in examples:
            cells = ("-" if row[key] is None else str(row[key])[:_LONGEST_CELL] for key in keys)
            table.add_row(*(Text(printable(cell)) for cell in cells))
        yield table
    for reason, count in findings.rejects.most_common():
        yield line(f"{count:,} {reason}, such as {findings.first_rejects[reason]}", "yellow")
    suggested = {
        name: path
        for name, paths in findings.suggestions.items()
        if (path := getattr(advised, name)) in paths
    }
    if ignored := [path for path in findings.unread if path not in suggested.values()]:
        yield line(f"These fields will be ignored: {listed(ignored, _IGNORED_SHOWN)}")
    is_judged = findings.events or not rejected or findings.rejects[Reason.NO_PREDICTION]
    if is_judged and not (findings.predictions and findings.labels):
        absent = "label" if findings.predictions else "prediction"
        yield line(f"No event has a {absent}. If a field holds it, name that in `fields.{absent}`.")
    if suggested:
        yield line("These paths look like fields that were not found:")
        yield line("  fields:")
        yield from (line(f"    {name}: {path}") for name, path in suggested.items())


def _forecast(
    forecast: Forecast, settings: Settings, per_second: float | None
) -> Iterator[RenderableType]:
    yield Text("\nWhat to expect", style="bold")
    yield from (line(f"Model {name}: {shape}.") for name, shape in forecast.models.items())
    yield line(
        f"About {forecast.series:,} series, and more with every name that the sample missed."
    )
    if (join := settings.join) and per_second is not None:
        horizons = [rules.horizon for rules in map(settings.join_of, forecast.models) if rules]
        entries = round(per_second * max(horizons, default=join.horizon))
        size = f"{entries:,} ids, {entries * BYTES_PER_ENTRY / 1e6:,.0f} MB on disk"
        yield line(f"At this rate the join grows to about {size}.")
        if entries > join.max_entries:
            advice = "Raise it, or shorten join.horizon."
            yield line(f"That is past join.max_entries ({join.max_entries:,}). {advice}", "yellow")
    yield from (line(warning, "yellow") for warning in forecast.warnings)
