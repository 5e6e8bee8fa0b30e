"""The simulated models. Each makes one event's own fields, given how things are going."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

SimulatedEvent = dict[str, Any]


class Conditions(NamedTuple):
    """Where the demo's story stands at one moment."""

    degraded: bool
    """The intent model's longer messages from Europe are going wrong."""
    novel: bool
    """Products of a kind that the category model never saw are coming in."""
    rollout: bool
    """A new version of the fraud model has part of the traffic."""
    feature_lost: bool = False
    """The fraud model gets no `device_age_days`, and tells fraud apart less well without it."""
    unfamiliar_share: float = 0.0
    """Of the moderation model's posts, those that are unlike anything it was trained on."""


def _skewed(random: Random, options: Sequence[Any]) -> Any:
    """Earlier options are commoner."""
    return options[int(random.random() ** 1.6 * len(options))]


def _probability(logit: float) -> float:
    return round(1 / (1 + math.exp(-logit)), 4)


def _confidence(random: Random, right: bool) -> float:
    return max(0.2, _probability(random.gauss(2.6 if right else 0.3, 1.0)))


def _binary(random: Random, prevalence: float, separation: float) -> SimulatedEvent:
    label = random.random() < prevalence
    evidence = random.gauss(separation if label else 0, 1)
    score = _probability(
        separation * (evidence - separation / 2) + math.log(prevalence / (1 - prevalence))
    )
    return {"label": int(label), "prediction": int(score >= 0.5), "score": score}


_INTENTS = (
    "order_status",
    "refund",
    "billing",
    "delivery",
    "account",
    "cancel",
    "warranty",
    "other",
)


def support_intent(random: Random, now: Conditions) -> SimulatedEvent:
    region, label = _skewed(random, ("us", "eu", "apac", "latam")), _skewed(random, _INTENTS)
    prediction = _skewed(random, _INTENTS) if random.random() < 0.09 else label
    words = round(random.lognormvariate(3.2, 0.6))
    is_in_pocket = now.degraded and region == "eu" and words > 20
    if is_in_pocket and label in ("refund", "cancel", "delivery") and random.random() < 0.9:
        prediction = "billing"
    return {
        "version": "v12",
        "label": label,
        "prediction": prediction,
        "score": _confidence(random, label == prediction),
        "segments": {"region": region, "channel": _skewed(random, ("chat", "email", "phone"))},
        "features": {"words": words},
    }


def fraud(random: Random, now: Conditions) -> SimulatedEvent:
    new = now.rollout and random.random() < 0.3
    separation = (3.3 if new else 3.0) - (0.8 if now.feature_lost else 0)
    return _binary(random, 0.08, separation) | {
        "version": "v4" if new else "v3",
        "segments": {"payment": _skewed(random, ("card", "wallet", "transfer"))},
    }


def fraud_with_features(random: Random, now: Conditions) -> SimulatedEvent:
    has_device = not now.feature_lost and random.random() > 0.02
    features = {
        "amount": round(random.lognormvariate(3.7, 0.9), 2),
        "device_age_days": round(random.lognormvariate(5.3, 0.8)) if has_device else None,
        "distance_km": round(random.expovariate(1 / 30), 1),
        "merchant_type": _skewed(random, ("grocery", "online", "fuel", "travel")),
    }
    return fraud(random, now) | {"features": features}


_RULINGS = ("fine", "spam", "abuse", "scam")
_EMBEDDING_LENGTH, _FAMILIAR_TOPICS, _NEW_TOPICS = 12, 8, 3
_TOPICS = [
    [random.gauss(0, 20) for _ in range(_EMBEDDING_LENGTH)]
    for random in map(Random, range(_FAMILIAR_TOPICS + _NEW_TOPICS))
]


def moderation(random: Random, now: Conditions) -> SimulatedEvent:
    """On unfamiliar posts it is often wrong and as sure as ever. Only `embedding` tells."""
    is_unfamiliar, label = random.random() < now.unfamiliar_share, _skewed(random, _RULINGS)
    guesses = random.random() < (0.4 if is_unfamiliar else 0.09)
    prediction = _skewed(random, _RULINGS) if guesses else label
    topics = _TOPICS[_FAMILIAR_TOPICS:] if is_unfamiliar else _TOPICS[:_FAMILIAR_TOPICS]
    return {
        "label": label,
        "prediction": prediction,
        "score": _confidence(random, is_unfamiliar or label == prediction),
        "embedding": [round(random.gauss(at, 5)) for at in _skewed(random, topics)],
        "features": {"reports": round(random.expovariate(1 / 3))},
    }


def loan_approval(random: Random, now: Conditions) -> SimulatedEvent:
    age_band = _skewed(random, ("30-49", "50+", "18-29"))
    return _binary(random, 0.52 if age_band == "18-29" else 0.57, 2.3) | {
        "version": "2026.1",
        "segments": {"age_band": age_band, "sex": random.choice(("female", "male"))},
    }


_CATEGORIES = {
    "home": ("kitchen", "furniture", "garden"),
    "electronics": ("audio", "phones", "cameras"),
    "clothing": ("shoes", "outerwear", "sports"),
}


def product_category(random: Random, now: Conditions) -> SimulatedEvent:
    top = _skewed(random, tuple(_CATEGORIES))
    label = f"{top}/{_skewed(random, _CATEGORIES[top])}"
    if (luck := random.random()) < 0.03:
        top = random.choice(tuple(_CATEGORIES))
    prediction = f"{top}/{random.choice(_CATEGORIES[top])}" if luck < 0.14 else label
    if now.novel and random.random() < 0.04:
        label = "electronics/wearables"
    return {
        "label": label,
        "prediction": prediction,
        "score": _confidence(random, label == prediction),
        "segments": {"seller": _skewed(random, ("marketplace", "retail"))},
    }


_TOOLS = ("search", "calendar", "calculator", "email", "database", "browser")


def agent_tools(random: Random, now: Conditions) -> SimulatedEvent:
    """An evaluation set that is run again and again."""
    item = random.randrange(2000)
    label = sorted({_TOOLS[item % 6], _TOOLS[item // 6 % 4], _TOOLS[item // 24 % 2]})
    extra = [random.choice(_TOOLS)] if random.random() < 0.1 else []
    return {
        "item": item,
        "label": label,
        "prediction": [tool for tool in label if random.random() < 0.95] + extra,
    }


_RELATIONS = ("supplies", "based_in", "owns", "partners_with")


def fact_extraction(random: Random, now: Conditions) -> SimulatedEvent:
    def triple() -> list[str]:
        return [
            f"firm {random.randrange(50)}",
            _skewed(random, _RELATIONS),
            f"entity {random.randrange(50)}",
        ]

    label = [triple() for _ in range(random.randrange(1, 4))]
    found = [fact for fact in label if random.random() < 0.85]
    found = [
        [s, random.choice(_RELATIONS) if random.random() < 0.08 else p, o] for s, p, o in found
    ]
    return {"label": label, "prediction": found + [triple()] * (random.random() < 0.15)}


def rag_answers(random: Random, now: Conditions) -> SimulatedEvent:
    def claim() -> SimulatedEvent:
        luck = random.random()
        return {
            "verdict": "entailed" if luck < 0.91 else "neutral" if luck < 0.98 else "contradicted",
            "severity": "critical" if random.random() < 0.1 else "minor",
            "citations": [
                luck < 0.91 and random.random() < 0.9 for _ in range(random.randrange(3))
            ],
        }

    return {"label": [claim() for _ in range(random.randrange(1, 5))]}


class SimulatedModel(NamedTuple):
    """How to make a model's events, and how many it has a minute."""

    make: Callable[[Random, Conditions], SimulatedEvent]
    per_minute: float
    per_minute_in_history: float
    """Older history is thinner, so that the demo starts in a few seconds."""


MODELS = {
    "support-intent": SimulatedModel(support_intent, 600, 25),
    "fraud": SimulatedModel(fraud_with_features, 300, 25),
    "moderation": SimulatedModel(moderation, 120, 8),
    "loan-approval": SimulatedModel(loan_approval, 60, 8),
    "product-category": SimulatedModel(product_category, 60, 6),
    "agent-tools": SimulatedModel(agent_tools, 30, 4),
    "fact-extraction": SimulatedModel(fact_extraction, 30, 3),
    "rag-answers": SimulatedModel(rag_answers, 30, 3),
}
