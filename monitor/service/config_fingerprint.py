"""What `count` workers and `run` must agree on.

The fingerprint travels in every tally, and `run` refuses a tally whose fingerprint is not its own.
It changes with every setting that changes what a worker counts, and with no other. A rolling
upgrade must not refuse every tally, so a setting that is added later enters it only when it is set,
and any other change makes a new version, with the earlier ones still accepted.
"""

import json
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from monitor.events.readers import active_fields
from monitor.settings import ModelSettings, Settings, Source
from monitor.settings.fields import EVENT_FIELDS, Fields

Shape = dict[str, Any]
DIGEST_VERSION = 2
_MODEL_KEYS = {
    "task",
    "positive",
    "separator",
    "aliases",
    "fold_case",
    "threshold",
    "classes",
    "score_range",
}
_ADDED_MODEL_KEYS = {"score_of", "ood", "examples", "label_sampling", "shadow_versions"}
_ADDED_MODEL_KEYS |= {"no_label", "unanswered", "by_position", "label_sources", "bins"}
_LIMITS = {"message_bytes", "depth", "name_length", "segments"}
_ADDED_LIMITS = {"event_classes"}
_FEATURE_LIMITS = {"features", "feature_categories"}
# The first release hashed these even at their defaults. Never add to them.
_ALWAYS_HASHED_FIELDS = {
    "time",
    "id",
    "model",
    "version",
    "prediction",
    "label",
    "score",
    "probabilities",
    "item",
    "retracted",
    "segments",
}


def config_fingerprint(settings: Settings, topic: str) -> str:
    """A hash of what shapes a topic's counts. Windows, alerts and caps are `run`'s alone."""
    source = settings.source(topic)
    fields = source.fields
    unread = EVENT_FIELDS.keys() - active_fields(fields, settings)
    read = fields.model_copy(update={name: getattr(Fields(), name) for name in unread})
    shape = _shape(settings, source.model_copy(update={"fields": read}), _plain_model_shape)
    shape["bins"] = {segment: sorted(edges) for segment, edges in settings.bins.items()}
    added = _ADDED_LIMITS | (_FEATURE_LIMITS if fields.features else set())
    shape["limits"] |= settings.limits.model_dump(include=added, exclude_defaults=True)
    if settings.join:
        usual = shape["join"][""]
        shape["join"] = {
            name: rules for name, rules in shape["join"].items() if not name or rules != usual
        }
        shape |= settings.join.model_dump(include={"max_entries"}, exclude_defaults=True)
    if named := _named_defaults(source, settings):
        shape["named"] = named
    return _hashed(shape)


def first_fingerprint(settings: Settings, topic: str) -> str:
    """The digest of version 1, which tallies from releases 0.1 and 0.2 have."""
    # They took any model's `join` for a top-level one. The copy marks that as written.
    settings = settings.model_copy(update={"join": settings.join})
    return _hashed(_shape(settings, settings.source(topic), _model_shape))


def accepted_digests(settings: Settings, topics: Iterable[str]) -> set[tuple[int, str]]:
    """With their versions. Most settings have one digest in both."""
    accepted = set()
    for topic in topics:
        digest = config_fingerprint(settings, topic)
        accepted |= {(DIGEST_VERSION, digest), (1, digest), (1, first_fingerprint(settings, topic))}
    return accepted


def _hashed(shape: Shape) -> str:
    return blake2b(json.dumps(shape, sort_keys=True).encode(), digest_size=8).hexdigest()


def _shape(
    settings: Settings, source: Source, model_shape: Callable[[ModelSettings], Shape]
) -> Shape:
    defaults = model_shape(settings.defaults)
    models = {name: model_shape(settings.model(name)) for name in settings.models}
    shape: Shape = {
        "source": _source_shape(source),
        "bins": settings.bins,
        "max_skew": float(settings.max_skew),
        "limits": settings.limits.model_dump(include=_LIMITS),
        "defaults": defaults,
        "models": {name: model for name, model in models.items() if model != defaults},
    }
    if settings.join:
        joins = {name or "": settings.join_of(name) for name in (None, *settings.models)}
        shape["join"] = {
            name: join and join.model_dump(exclude={"max_entries"}) for name, join in joins.items()
        }
        shape["clock"] = settings.clock
    return shape


def _named_defaults(source: Source, settings: Settings) -> list[str]:
    """The fields that are read otherwise once they are named, even with their default."""
    fields, is_shared = source.fields, source.fields.prediction == source.fields.score
    matters = {
        "prediction": is_shared or source.envelope in ("kserve", "sagemaker"),
        "score": is_shared,
        "alias": source.envelope == "kserve" and settings.join is not None,
    }
    return sorted(
        name
        for name in fields.model_fields_set
        if matters.get(name) and getattr(fields, name) == getattr(Fields(), name)
    )


def _plain_model_shape(model: ModelSettings) -> Shape:
    shadows = sorted(set(model.shadow_versions))
    return _model_shape(
        model.model_copy(
            update={
                "shadow_versions": shadows,
                "no_label": sorted(set(model.no_label)),
                "bins": {segment: sorted(edges) for segment, edges in model.bins.items()},
                "by_position": model.by_position or None,
            }
        )
    )


def _source_shape(source: Source) -> Shape:
    changed = {
        name
        for name, entry in Fields.model_fields.items()
        if getattr(source.fields, name) != entry.default
    }
    fields = source.fields.model_dump(mode="json", include=_ALWAYS_HASHED_FIELDS | changed)
    return source.model_dump(mode="json", exclude={"date_order", "sheet"}) | {"fields": fields}


def _model_shape(model: ModelSettings) -> Shape:
    added = model.model_dump(mode="json", include=_ADDED_MODEL_KEYS, exclude_defaults=True)
    return model.model_dump(mode="json", include=_MODEL_KEYS) | {"crossed": model.crossed} | added


def why_not_workers(settings: Settings) -> str | None:
    topics = settings.kafka.topics if settings.kafka else []
    if not any("item" in settings.source(topic).fields.model_fields_set for topic in topics):
        return None
    return (
        "`fields.item` needs all runs of an item in one place, and `count` workers share events "
        "out by id. Leave kafka.tally_topic out and split `run` by topic instead: give each copy "
        "its own kafka.topics, group_id and state_dir, and keep an item's runs with one copy."
    )
