"""The top level of the settings."""

from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, SecretStr, field_validator, model_validator

from monitor.settings.fields import ANSWER_FIELDS, Fields
from monitor.settings.history import HistorySettings
from monitor.settings.join import JoinSettings, ModelJoin
from monitor.settings.kafka import KafkaSettings
from monitor.settings.models import ModelSettings
from monitor.settings.secrets import not_both
from monitor.settings.sources import Source
from monitor.settings.types import CommaSeparated, Name, Seconds, Section, Share, seconds

Count = Annotated[int, Field(ge=1)]
SectionT = TypeVar("SectionT", bound=Section)
MIB = 1 << 20


class Limits(Section):
    """Bounds on input and memory."""

    message_bytes: Count = 8 * MIB
    """A larger message, line or row is rejected."""
    request_bytes: Count = 32 * MIB
    """A larger HTTP body gets a 413."""
    request_events: Count = 200_000
    """So does a body with more messages."""
    request_cells: Count = 4_000_000
    """So does a body that would add more counts: its classes times their slices and minutes."""
    event_classes: Count = 10_000
    """An event whose label or prediction lists more classes is rejected."""
    depth: Annotated[int, Field(ge=2, le=200)] = 100
    """A message nested deeper is rejected."""
    name_length: Count = 512
    """An event with a longer model, class, segment or id is rejected."""
    models: Count = 500
    """Events of further models are rejected."""
    classes: Annotated[int, Field(ge=1, le=250_000)] = 5000
    """Further classes of a model fold into `(other)`."""
    segments: Annotated[int, Field(ge=1, le=100)] = 50
    """Further segments of a model are left out; one event with more is rejected."""
    segment_values: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """Further values of a segment fold into `(other)`."""
    wide_cells: Count = 500_000
    """Counts in a model's segment values that have over 50 per event; further values then fold."""
    features: Annotated[int, Field(ge=1, le=2000)] = 100
    """Further input features of a model are left out."""
    feature_categories: Annotated[int, Field(ge=1, le=10_000)] = 200
    """A feature with more is taken for ids or free text, and none of its values is shown."""
    streams: Count = 1_000_000
    """Slices times classes that one model's detectors watch; further slices are not watched."""
    series: Count = 200_000
    """Past this many series, the most detailed ones are left out of `/metrics`."""
    report_classes: Count = 500_000
    """The classes that the report lists for one model's segment values, over all windows."""
    segment_class_series: Annotated[int, Field(ge=0)] = 20
    """Models with more classes export per-class series for the whole model only."""
    items: Count = 100_000
    """Repeated items remembered for consistency; the model with the most gives up its oldest."""
    rejected_share: Share = 0.01
    """No gate passes, and no version is promoted, if more of its events than this were rejected."""


class Settings(Section):
    """Everything that can be set."""

    kafka: KafkaSettings | None = None
    """Leave out to take events over HTTP only."""
    listen: str = "127.0.0.1:9741"
    """The address to serve on, as `host:port`."""
    external_url: str | None = None
    """Where people reach the page; alerts link to it."""
    api_token: SecretStr | None = None
    """The token that may do everything."""
    api_token_file: Path | None = None
    """A file that holds it."""
    ingest_token: SecretStr | None = None
    """A token that may post events and files, and nothing else."""
    ingest_token_file: Path | None = None
    """A file that holds it."""
    read_token: SecretStr | None = None
    """A token that may only read. Once it is set, only the two probes are open to all."""
    read_token_file: Path | None = None
    """A file that holds it."""
    state_dir: Path = Path("f1mon-state")
    """Where the checkpoint and the join's store are kept."""
    checkpoint_interval: Annotated[Seconds, Field(gt=0)] = 10.0
    """How often the state is saved."""
    clock: Literal["wall", "event"] = "wall"
    """What windows end at: the time of day, or the latest event."""
    grace: Seconds = 30.0
    """How long after its end a minute waits for stragglers before detectors take it."""
    max_skew: Seconds = 300.0
    """An event further ahead of the time of day is rejected."""
    windows: Annotated[list[str], CommaSeparated, Field(min_length=1)] = ["5m", "1h", "24h"]
    """Sliding windows, in whole minutes."""
    join: JoinSettings | None = None
    """Set when labels arrive apart from their predictions."""
    history: HistorySettings = HistorySettings()
    """The counts by hour and by day that `report` reads."""
    fields: Fields = Fields()
    """Where things are in a message."""
    sources: dict[Name, Source] = {}
    """Formats and fields by topic, file name or `http`. Keys may hold `*`; the first match wins."""
    bins: dict[Name, Annotated[list[float], Field(min_length=1)]] = {}
    """Edges that turn a numeric segment into ranges, such as `{age: [25, 45]}`."""
    defaults: ModelSettings = ModelSettings()
    """Any per-model key, for every model."""
    models: dict[Name, ModelSettings] = {}
    """Settings by model. Models need not be listed."""
    limits: Limits = Limits()
    """Bounds on input and memory."""

    @field_validator("windows")
    @classmethod
    def _whole_minutes(cls, windows: list[str]) -> list[str]:
        lengths = [seconds(window) for window in windows]
        if any(length < 60 or length % 60 for length in lengths):
            raise ValueError("each window must be a whole number of minutes")
        if len(set(lengths)) < len(lengths):
            raise ValueError("two windows have the same length")
        return windows

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        _, colon, port = listen.rpartition(":")
        if not (colon and port.isdecimal() and int(port) < 1 << 16):
            raise ValueError("expected HOST:PORT, such as 127.0.0.1:9741")
        return listen

    @model_validator(mode="after")
    def _tokens_are_given_once(self) -> Self:
        not_both(self, "api_token", "ingest_token", "read_token")
        return self

    @model_validator(mode="after")
    def _quantiles_have_files(self) -> Self:
        if any(
            model.ood and model.ood.quantile and not model.baseline for model in self.every_model
        ):
            raise ValueError("ood.quantile is of the baseline's scores, so it needs baseline.file")
        return self

    @model_validator(mode="after")
    def _labels_are_apart(self) -> Self:
        """Judged claims are the one label that needs no prediction."""
        if all(model.task != "claims" for model in self.every_model):
            for fields in (self.fields, *(source.fields for source in self.sources.values())):
                for name in fields.model_fields_set.intersection(ANSWER_FIELDS):
                    if "label" in fields.model_fields_set and getattr(fields, name) == fields.label:
                        raise ValueError(
                            f"the label and the {name} are both at {fields.label!r}, which would "
                            "score it against itself; each needs its own column of one file"
                        )
        return self

    @model_validator(mode="after")
    def _joins_make_sense(self) -> Self:
        if self.join is None and any(model.join for model in self.every_model):
            # The process has one join, whichever models use it. `joins` says which do.
            object.__setattr__(self, "join", JoinSettings())
            self.model_fields_set.discard("join")
        for name, model in zip([None, *self.models], self.every_model, strict=True):
            join, place = self.join_of(name), "defaults" if name is None else f"models.{name}"
            if join and model.join and (model.join.maturity or 0) > join.horizon:
                raise ValueError(f"{place}.join.maturity cannot be longer than its horizon")
            if join and join.assume_label is not None and model.label_sampling:
                raise ValueError(
                    f"{place}.label_sampling cannot go with assume_label, which gives every event "
                    "a label; set its `assume_labels: false`"
                )
            if model.label_sources and not join and name is not None:
                raise ValueError(
                    f"{place}.label_sources needs `join`, since an event's labels meet by its id"
                )
            if model.label_sources and not self._reads_label_sources:
                raise ValueError(
                    f"{place}.label_sources needs `join`, and `fields.label_source` to say where a "
                    "label names its source"
                )
        return self

    @property
    def _reads_label_sources(self) -> bool:
        return self.join is not None and any(fields.label_source for fields in self.every_fields)

    @property
    def page_url(self) -> str:
        return (self.external_url or f"http://{self.listen}").rstrip("/")

    @property
    def guards_private(self) -> bool:
        """Whether ids, features' values and files' names are only for those who have a token."""
        return bool(self.api_token or self.read_token)

    @property
    def keeps_examples(self) -> bool:
        return any(model.examples for model in self.every_model)

    @property
    def every_fields(self) -> list[Fields]:
        """The top level's, and each source's over them."""
        return [self.fields, *(_overlay(self.fields, it.fields) for it in self.sources.values())]

    @property
    def has_embeddings(self) -> bool:
        return any(fields.embedding for fields in self.every_fields)

    @property
    def has_lists(self) -> bool:
        """Whether one event can have many classes."""
        return any(model.task in ("multilabel", "set", "claims") for model in self.every_model)

    @property
    def address(self) -> tuple[str, int]:
        """The host and port of `listen`. No host means every interface."""
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]") or "0.0.0.0", int(port)

    @property
    def window_minutes(self) -> dict[str, int]:
        return {window: int(seconds(window)) // 60 for window in self.windows}

    @property
    def label_lag(self) -> float:
        """The most seconds by which any model's label-based figures trail behind its traffic."""
        return max(map(self.label_lag_of, [None, *self.models]))

    def label_lag_of(self, model: str | None) -> float:
        return (join.matures_after or 0.0) if (join := self.join_of(model)) else 0.0

    @property
    def longest_horizon(self) -> float:
        joins = map(self.join_of, [None, *self.models])
        return max((join.horizon for join in joins if join), default=0.0)

    def joins(self, name: str | None) -> bool:
        """Whether a model's events meet by id. The nearest `join` that is written decides."""
        for section in (self.models.get(name or ""), self.defaults, self):
            if section and "join" in section.model_fields_set:
                return section.join is not None
        return False

    def join_of(self, name: str | None) -> ModelJoin | None:
        """A model's rules, or with None those of any model that the settings do not name."""
        if self.join is None or not self.joins(name):
            return None
        model = self.defaults if name is None else self.model(name)
        join: ModelJoin = _overlay(self.join, model.join) if model.join else self.join
        if join.maturity is not None and join.maturity > join.horizon:
            join = join.model_copy(update={"maturity": join.horizon})
        return join if model.assume_labels else join.model_copy(update={"assume_label": None})

    @property
    def has_workers(self) -> bool:
        return bool(self.kafka and self.kafka.tally_topic)

    @property
    def joins_in_workers(self) -> bool:
        return self.has_workers and self.join is not None

    @property
    def topic_sources(self) -> dict[str, Source]:
        topics = self.kafka.topics if self.kafka else []
        return {topic: self.source(topic) for topic in topics}

    @property
    def every_model(self) -> list[ModelSettings]:
        """The defaults, and each named model's settings over them."""
        return [self.defaults, *map(self.model, self.models)]

    def model(self, name: str) -> ModelSettings:
        given = self.models.get(name)
        return self.defaults if given is None else _overlay(self.defaults, given)

    def bins_of(self, name: str | None) -> dict[str, list[float]]:
        """A model's, or with None those of any model that the settings do not name."""
        model = self.defaults if name is None else self.model(name)
        return {segment: edges for segment, edges in (self.bins | model.bins).items() if edges}

    def source(self, name: str) -> Source:
        """How to read the topic, file or `http` route called `name`."""
        if (key := self.source_key(name)) is None:
            return Source(fields=self.fields)
        source = self.sources[key]
        return source.model_copy(update={"fields": _overlay(self.fields, source.fields)})

    def reading_all_as(self, given: Source) -> Self:
        """What `given` sets wins over every source's own, as a command's flags do."""
        sources = {key: _overlay(source, given) for key, source in self.sources.items()}
        if rest := given.model_dump(exclude={"fields"}, exclude_unset=True):
            # Last, since the first match wins.
            sources.setdefault("*", Source(**rest))
        changes = {"fields": _overlay(self.fields, given.fields), "sources": sources}
        return self.model_copy(update=changes) if given.model_fields_set else self

    def source_key(self, name: str) -> str | None:
        """The first key of `sources` that matches."""
        spellings = name, PurePath(name).name
        keys = (key for key in self.sources if any(fnmatchcase(form, key) for form in spellings))
        return next(keys, None)


def _overlay(base: SectionT, over: SectionT) -> SectionT:
    changes: dict[str, Any] = {}
    for key in over.model_fields_set:
        below, above = getattr(base, key), getattr(over, key)
        nested = isinstance(below, Section) and isinstance(above, Section)
        changes[key] = _overlay(below, above) if nested else above
    return base.model_copy(update=changes)
