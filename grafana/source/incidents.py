"""Incidents as a table and as regions on graphs, and the links that lead on from a table."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import AnnotationQuery
from grafana_foundation_sdk.models import dashboard

from grafana.source.panels import DATASOURCE, TIME_AGO, Column, listing, properties
from grafana.source.queries import series

_IDENTITY = "model, kind, segment, segment_value"


def link_models(panel: table.Panel) -> table.Panel:
    variables = "datasource", "job", "namespace", "window"
    kept = "&".join(f"${{{name}:queryparam}}" for name in variables)
    url = f"/d/f1mon-model?var-model=${{__value.raw:percentencode}}&{kept}&${{__url_time_range}}"
    link = {"title": "Open this model", "url": url}
    return panel.override_by_name("Model", properties({"links": [link]}))


def open_incidents(*matchers: str) -> table.Panel:
    info, opened = (
        series(f"incident_{name}", *matchers) for name in ("info", "opened_timestamp_seconds")
    )
    # Copies word an incident differently, so the one that saw it first speaks.
    dated = f"{info} * ignoring (summary, url) group_left () {opened}"
    each = f"min by ({_IDENTITY}, summary, url) ({dated})"
    panel = listing(
        "Open incidents",
        "Which model and slice, since when, and whether the model or the traffic changed.",
        {
            "model": "Model",
            "kind": "Kind",
            "segment": "Segment",
            "segment_value": "Segment value",
            "summary": "Explanation",
            "url": "Details",
        },
        {"Opened": Column(f"1000 * bottomk by ({_IDENTITY}) (1, {each})", TIME_AGO)},
        highest_first="Opened",
    )
    widths = {"Model": 140, "Kind": 120, "Segment": 110, "Segment value": 140, "Opened": 130}
    for name, width in widths.items():
        panel.override_by_name(name, properties({"custom.width": width}))
    explanation = {"custom.wrapText": True, "custom.inspect": True}
    shown = dashboard.DashboardRegexMapOptions(".+", dashboard.ValueMappingResult("Open"))
    link = {"title": "The incident's page", "url": "${__value.raw:raw}", "targetBlank": True}
    details = {"custom.width": 90, "links": [link], "mappings": [dashboard.RegexMap(shown)]}
    panel.override_by_name("Explanation", properties(explanation))
    panel.override_by_name("Details", properties(details))
    return link_models(panel).height(7)


def of_kind(kind: str, title: str, description: str, *matchers: str) -> table.Panel:
    panel = open_incidents(f'kind="{kind}"', *matchers)
    return panel.title(title).description(description).height(5)


def regions(*matchers: str) -> list[AnnotationQuery]:
    kinds = ("Pages", "red", 'kind="f1_drop"'), ("Tickets", "yellow", 'kind!="f1_drop"')
    return [
        AnnotationQuery()
        .name(name)
        .datasource(DATASOURCE)
        .enable(True)
        .icon_color(color)
        .expr(f"max by ({_IDENTITY}, summary) ({series('incident_info', kind, *matchers)})")
        .step("30s")
        .title_format("{{kind}}: {{model}}")
        .text_format("{{summary}}")
        .tag_keys("segment,segment_value")
        for name, color, kind in kinds
    ]
