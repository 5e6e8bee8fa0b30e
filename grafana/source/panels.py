"""The three kinds of panel, each with a unit and a description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = timeseries.Panel | stat.Panel | table.Panel
DATASOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
Steps = Sequence[tuple[float | None, str]]
"""Colors, each from its value up."""
PLAIN: Steps = ((None, "text"),)
F1_GAP: Steps = ((None, "text"), (0.02, "orange"), (0.05, "red"))


@dataclass(frozen=True)
class Unit:
    id: str
    decimals: int | None = None


SCORE, SHARE, COUNT = Unit("none", 3), Unit("percentunit", 1), Unit("short")
SECONDS, PER_SECOND, TIME_AGO = Unit("s"), Unit("cps"), Unit("dateTimeFromNow")
BYTES, TEXT = Unit("bytes"), Unit("string")
"""As text, a version called 1.10 is not shown as the number 1.1."""


@dataclass(frozen=True)
class Column:
    query: str
    unit: Unit = SCORE
    colors: Steps = ()


def properties(values: Mapping[str, object]) -> list[dashboard.DynamicConfigValue]:
    return [dashboard.DynamicConfigValue(key, value) for key, value in values.items()]


def _query(index: int, expression: str) -> prometheus.Dataquery:
    query = prometheus.Dataquery().ref_id(ascii_uppercase[index])
    return query.datasource(DATASOURCE).expr(expression)


def _thresholds(steps: Steps) -> ThresholdsConfig:
    made = [dashboard.Threshold(value, color) for value, color in steps]
    return ThresholdsConfig().mode(dashboard.ThresholdsMode.ABSOLUTE).steps(made)


def _describe(panel: Panel, title: str, description: str, unit: Unit, height: int) -> None:
    panel.title(title).description(description).datasource(DATASOURCE).unit(unit.id).height(height)
    if unit.decimals is not None:
        panel.decimals(unit.decimals)


def graph(title: str, description: str, unit: Unit, lines: Mapping[str, str]) -> timeseries.Panel:
    """`lines` has each query under its legend."""
    legend = options.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    tooltip = options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI)
    panel = (
        timeseries.Panel()
        .span_nulls(False)
        .line_width(2)
        .legend(legend.display_mode(common.LegendDisplayMode.LIST))
        .tooltip(tooltip.sort(common.SortOrder.DESCENDING))
    )
    _describe(panel, title, description, unit, 8)
    if unit != SCORE:
        panel.axis_soft_min(0)
    for index, (name, expression) in enumerate(lines.items()):
        panel.with_target(_query(index, expression).legend_format(name).range())
    return panel


def figure(title: str, description: str, column: Column, label: str | None = None) -> stat.Panel:
    """One present value, or the value of its `label`."""
    text = common.BigValueTextMode.NAME if label else common.BigValueTextMode.VALUE
    legend = f"{{{{{label}}}}}" if label else title
    panel = (
        stat.Panel()
        .with_target(_query(0, column.query).legend_format(legend).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["last"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .text_mode(text)
        .color_scheme(FieldColor().mode(dashboard.FieldColorModeId.THRESHOLDS))
        .thresholds(_thresholds(column.colors or PLAIN))
        .no_value("-")
    )
    _describe(panel, title, description, column.unit, 3)
    return panel


def listing(
    title: str,
    description: str,
    labels: Mapping[str, str],
    columns: Mapping[str, Column],
    *,
    highest_first: str,
) -> table.Panel:
    """A row for each set of `labels`, which every column's query must be grouped by."""
    panel = table.Panel().filterable(True).cell_options(common.TableAutoCellOptions())
    _describe(panel, title, description, TEXT, 9)
    panel.sort_by([options.TableSortByFieldState().display_name(highest_first).desc(True)])
    names = dict(labels)
    for index, (name, column) in enumerate(columns.items()):
        panel.with_target(_query(index, column.query).format(PromQueryFormat.TABLE).instant())
        names[f"Value #{ascii_uppercase[index]}" if len(columns) > 1 else "Value"] = name
        style: dict[str, object] = {"unit": column.unit.id}
        if column.unit.decimals is not None:
            style["decimals"] = column.unit.decimals
        if column.colors:
            style["thresholds"] = _thresholds(column.colors).build()
            style["custom.cellOptions"] = common.TableColorTextCellOptions()
        panel.override_by_name(name, properties(style))
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {field: index for index, field in enumerate(names)},
        "renameByName": names,
    }
    return panel.transformations(
        [
            dashboard.DataTransformerConfig("merge", options={}),
            dashboard.DataTransformerConfig("organize", options=organize),
        ]
    )
