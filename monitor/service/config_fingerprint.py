"""What `count` workers and `run` must agree on.

The fingerprint travels in every tally, and `run` refuses a tally whose fingerprint is not its own.
So the same settings must give the same fingerprint in every release, or a rolling upgrade would
refuse every tally. A setting that is added later may enter it only when it is set.
"""

import json
from hashlib import blake2b

from monitor.settings import ModelSettings, Settings, Source
from monitor.settings.fields import Fields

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
_LIMITS = {"message_bytes", "depth", "name_length", "segments"}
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
    defaults = _model_shape(settings.defaults)
    models = {name: _model_shape(settings.model(name)) for name in settings.models}
    shape = {
        "source": _source_shape(settings.source(topic)),
        "bins": settings.bins,
        "max_skew": float(settings.max_skew),
        "limits": settings.limits.model_dump(include=_LIMITS),
        "defaults": defaults,
        "models": {name: own for name, own in models.items() if own != defaults},
    }
    if settings.join:
        joins = {name or "": settings.join_of(name) for name in (None, *settings.models)}
        shape["join"] = {
            name: own and own.model_dump(exclude={"max_entries"}) for name, own in joins.items()
        }
        shape["clock"] = settings.clock
    return blake2b(json.dumps(shape, sort_keys=True).encode(), digest_size=8).hexdigest()


def _source_shape(source: Source) -> dict[str, object]:
    changed = {
        name
        for name, entry in Fields.model_fields.items()
        if getattr(source.fields, name) != entry.default
    }
    fields = source.fields.model_dump(mode="json", include=_ALWAYS_HASHED_FIELDS | changed)
    return source.model_dump(mode="json", exclude={"date_order", "sheet"}) | {"fields": fields}


def _model_shape(model: ModelSettings) -> dict[str, object]:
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
