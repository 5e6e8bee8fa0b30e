"""What one incident's card says."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from monitor.alerts.explanation import F1Change
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.tuning import FEWEST_LABELS
from monitor.alerts.wording import (
    clue,
    conditions,
    fallen_class,
    lateness,
    leading_mistake,
    new_traffic,
    pocket,
)
from monitor.counts.examples import Example
from monitor.counts.tally import WHOLE, Slice
from monitor.names import OUTSIDE
from monitor.scores.classes import defined
from monitor.view.incidents import explain_now
from monitor.view.model import ModelView
from monitor.view.notification import ENDINGS, cause_of, figures_of
from monitor.web.page.commands import Command, accept_command, examples_command, resolve_command
from monitor.web.page.features import CardFeature, card_features
from monitor.web.page.formats import count, score
from monitor.web.page.points import extent
from monitor.web.page.scope import OVERALL, Scope, baseline_file
from monitor.web.page.timeline import F1Chart, timeline

_CHART_POINTS = 60
_SHORTEST_CHART = 30


@dataclass(frozen=True)
class Card:
    """One incident, open or resolved."""

    view: ModelView
    incident: Incident
    charted: bool = False

    @property
    def key(self) -> str:
        return self.incident.key(self.view.name)

    @cached_property
    def is_latest(self) -> bool:
        """Alerts and commands name a key, which belongs to the latest incident that has it."""
        state, this = self.view.state, self.incident
        newest_first = (*state.open_incidents, *reversed(state.resolved_incidents))
        latest = next(i for i in newest_first if (i.kind, i.slice) == (this.kind, this.slice))
        return latest is this

    @cached_property
    def anchor(self) -> str:
        return f"incident-{self.key}" + ("" if self.is_latest else f"-{self.incident.opened:.0f}")

    @property
    def pages(self) -> bool:
        return self.incident.kind == Kind.F1_DROP

    @property
    def lead(self) -> str:
        """The summary without the sentences that the card shows as figures."""
        if self.incident.kind == Kind.DATA_QUALITY and (broken := len(self.incident.features)):
            return "An input feature broke." if broken == 1 else f"{broken} input features broke."
        return self.incident.description.lead

    @property
    def further_leads(self) -> list[str]:
        """A drift ticket has a cause for each signal that moved, and its summary tells one."""
        causes = self.incident.causes[1:] if self.incident.kind == Kind.DRIFT else ()
        return [cause.description.lead for cause in causes]

    @property
    def told_when(self) -> str:
        """When its lead and its first figures were found, which was later if its cause changed."""
        is_first = self.incident.description == self.incident.opening
        return "when it opened" if is_first else "when its present cause was found"

    @property
    def figures_when(self) -> str:
        return "since it began" if self.latest else self.told_when

    @cached_property
    def features(self) -> list[CardFeature]:
        return card_features(self.view, self.incident)

    @cached_property
    def subjects(self) -> set[str]:
        """What it is about beside F1, in words that follow "about"."""
        incident, why = self.incident, self.incident.explanation
        found = {change.feature for change in incident.features}
        if incident.ood_growth or incident.slice == OUTSIDE:
            found.add("traffic that is out of distribution")
        changes = [change for change in (self.at_opening, self.latest) if change]
        losses = (loss for change in changes for loss in change.classes)
        new = why.new_classes or [loss.class_name for loss in losses if not loss.f1_before]
        found.update(f"the class {name}" for name in new)
        if incident.kind == Kind.LABEL_QUALITY or any(change.may_be_judge for change in changes):
            found.add("the judge's labels")
        return found

    def shares(self, other: "Card") -> list[str]:
        """The subjects that it has in common with another kind of its model's, at the same time."""
        ours, theirs = self.incident, other.incident
        if self.view.name != other.view.name or ours.kind == theirs.kind:
            return []
        first_end = min(ours.resolved or math.inf, theirs.resolved or math.inf)
        is_together = max(ours.began, theirs.began) * 60 < first_end
        return sorted(self.subjects & other.subjects) if is_together else []

    @property
    def part(self) -> Slice:
        """The slice that has its figures. A gap between groups is of no single value."""
        return self.incident.slice if self.incident.slice[1] else WHOLE

    @property
    def dates(self) -> dict[str, str]:
        """A range of the history, from at least as long before it as it has lasted."""
        incident, zone = self.incident, self.view.snapshot.settings.history.zone
        began, end = incident.began * 60, incident.resolved or self.view.snapshot.now
        first = max(began - max(end - began, 86_400), self.view.state.first_minute * 60)
        dates = {"from": datetime.fromtimestamp(min(first, began), zone).date()}
        if incident.resolved is not None:
            dates["to"] = datetime.fromtimestamp(end, zone).date() + timedelta(days=1)
        return {name: date.isoformat() for name, date in dates.items()}

    @property
    def test_f1(self) -> float | None:
        view, part = self.view, self.incident.slice
        return defined(view.test_f1([view.slices.index(part)])[0]) if part in view.slices else None

    @property
    def test_file(self) -> str | None:
        return baseline_file(self.view, self.incident.slice)

    @cached_property
    def examples(self) -> list[Example]:
        """The latest first, and none for a reader who lacks the token."""
        if self.view.snapshot.hides_examples:
            return []
        return sorted(self.incident.examples, key=lambda example: -example.time)

    @property
    def examples_command(self) -> Command:
        return examples_command(self.view, self.incident)

    @cached_property
    def latest(self) -> F1Change | None:
        if self.incident.resolved is not None:
            return None
        return figures_of(explain_now(self.view, self.incident))

    @property
    def at_opening(self) -> F1Change | None:
        return figures_of(self.incident.explanation.f1)

    @property
    def figures(self) -> F1Change | None:
        """The latest that there are."""
        return self.latest or self.at_opening

    @property
    def finding(self) -> str:
        if (explanation := self.figures) and (name := fallen_class(explanation)):
            return name
        causes = (cause_of(said, self.incident) for said in (self.latest, self.at_opening) if said)
        if cause := next(filter(None, causes), None):
            return cause.capitalize()
        return self.lead.rstrip(". ") or f"{self.view.task.headline_name} fell"

    @property
    def clue(self) -> str | None:
        why = self.figures
        return clue(why) if why else None

    @property
    def mistake(self) -> str | None:
        why = self.figures
        return leading_mistake(self.view.task, why) if why else None

    @property
    def cause(self) -> str | None:
        """For a page that is only a line."""
        if self.incident.where:
            return " ".join(filter(None, [self.clue, f"The loss is where {self.where}."]))
        return self.clue or self.mistake

    @property
    def pocket(self) -> str | None:
        return pocket(self.incident.pocket) if self.incident.pocket else None

    @property
    def where(self) -> str:
        return conditions(self.incident.where)

    @property
    def new_traffic(self) -> str | None:
        groups, shows_ids = self.incident.new_traffic, not self.view.snapshot.hides_examples
        return new_traffic(groups, shows_ids=shows_ids) if groups else None

    @property
    def lateness(self) -> str | None:
        return lateness(self.incident.opening.explanation)

    @property
    def ending(self) -> str | None:
        return ENDINGS[self.incident.resolution] if self.incident.resolution else None

    @property
    def accepted(self) -> str | None:
        if not self.incident.accepted:
            return None
        what, before, after = self.incident.accepted[0]
        written = count if (after or 0) > 1 else score
        earlier = "" if before is None else f", in place of {written(before)}"
        return f"Accepted: {written(after)} as the {what}{earlier}."

    @property
    def commands(self) -> tuple[Command, Command | None]:
        return resolve_command(self.view, self.incident), accept_command(self.view, self.incident)

    @cached_property
    def lately(self) -> Scope | None:
        """The shortest window with enough labels, if it is shorter than the incident."""
        view, incident = self.view, self.incident
        if incident.resolved is not None or incident.slice not in view.slices:
            return None
        if incident.explanation.is_outage:
            return None
        age = (view.snapshot.now - view.label_lag) / 60 - incident.onset
        lengths, code = view.snapshot.settings.window_minutes, view.slices.index(incident.slice)
        windows = (name for name in sorted(lengths, key=lengths.__getitem__) if lengths[name] < age)
        scopes = (Scope.one(view, window, code) for window in windows)
        return next(
            (one for one in scopes if one.labeled >= FEWEST_LABELS and one.f1 is not None), None
        )

    @property
    def loss(self) -> float:
        """How far F1 is down since the incident began, which is the figure that its card shows."""
        why = self.figures
        return (why.before.f1 or 0) - (why.now.f1 or 0) if why else 0

    @cached_property
    def chart(self) -> F1Chart | None:
        """From as long before the incident as it has lasted, in the finest span that has some."""
        view, incident = self.view, self.incident
        # A chart is by arrival, in which such an outage does not show.
        if not self.charted or incident.slice not in view.slices or incident.explanation.is_outage:
            return None
        lengths, code = view.snapshot.settings.window_minutes, view.slices.index(incident.slice)
        for window in sorted(lengths, key=lengths.__getitem__):
            scope = Scope.one(view, window, code)
            first, last = extent(scope)
            age = last - incident.onset
            if last - first >= max(1.25 * age, _SHORTEST_CHART):
                return timeline(scope, _CHART_POINTS, incident.onset - max(age, _SHORTEST_CHART))
        # No window reaches back so far, but the detectors keep the labels since it began.
        if self.latest is None:
            return None
        labels = view.state.learned.recent_labels.in_buckets(incident.onset)
        return timeline(Scope.one(view, OVERALL, code), _CHART_POINTS, incident.onset, labels)
