"""What a reader must know of a model's labels: how late they come, and whose they are."""

from collections.abc import Iterator

from monitor.alerts.wording import age
from monitor.metrics.sources import SourceFigures, by_source, is_judges
from monitor.metrics.values import SliceScores
from monitor.view.model import OVERALL, ModelView

JUDGES = "figures are the judge's, and have its errors, since too few audits can correct them"


def sources(view: ModelView, span: str = OVERALL) -> dict[str, SourceFigures]:
    if not view.context.has_judge:
        return {}
    return by_source(view.task, view.span(span).label_total.of_whole_model())


def late_note(view: ModelView, span: str) -> str | None:
    if (seconds := view.label_age(span)) is None:
        return None
    return (
        f"Labels come late: those that arrive now are for predictions from about {age(seconds)} "
        "ago. The history has each at the time of its prediction."
    )


def notes(view: ModelView, span: str, scores: SliceScores) -> Iterator[str]:
    yield from filter(None, [late_note(view, span)])
    if view.is_settling and not scores.withheld:
        yield (
            "Errors and right answers are reported after different delays, so these figures are "
            "off for a while after any change in the amount of traffic. Alerts allow for that."
        )
    elif (lateness := view.state.learned.lateness) and lateness.is_growing and not scores.withheld:
        yield (
            "Its first predictions are still getting labels. If errors are reported sooner than "
            "right answers, these figures are too low. Alerts wait until that is known."
        )
    if is_judges(scores.counts)[scores.row]:
        yield f"These {JUDGES}."
    elif view.context.has_judge and scores.counts.is_corrected[scores.row]:
        trusted = view.task.settings.label_sources[0]
        yield (
            f"F1, precision and recall are corrected by the audits of {trusted}. "
            "The baseline, the chart, the confusions and the score metrics are not."
        )
