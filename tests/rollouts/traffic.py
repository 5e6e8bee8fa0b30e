"""Seeded traffic of a model's versions."""

from random import Random

from tests.support.rig import NOON

MIDNIGHT = NOON - 12 * 3600
CLASSES = ("billing", "cancel", "refund")


def served(version, minutes, skill, per_minute=100, classes=CLASSES, weights=None, seed=0):
    """A version knows the truth of the share `skill`, and guesses the rest."""
    random = Random(f"{version} {minutes} {seed}")
    for minute in minutes:
        for number in range(per_minute):
            label, guess = random.choices(classes, weights, k=2)
            yield {
                "id": f"{version}-{minute}-{number}",
                "ts": MIDNIGHT + 60 * minute + 30,
                "version": version,
                "label": label,
                "prediction": label if random.random() < skill else guess,
                "segments": {"region": random.choice(["eu", "us", "apac"])},
            }


def shadowed(events, version, slips):
    """The same ids again from another version, which gets a further share of them wrong."""
    random = Random(version)
    for event in events:
        wrong = next(name for name in CLASSES if name != event["label"])
        yield event
        yield (
            event
            | {"version": version}
            | ({"prediction": wrong} if random.random() < slips else {})
        )


def in_order(*parts):
    return sorted((event for part in parts for event in part), key=lambda event: event["ts"])
