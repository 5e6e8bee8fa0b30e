"""Fifty days of one model, across a change of clocks, with a new version from the thirtieth."""

from datetime import UTC, datetime
from random import Random

START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
DAYS, DAY = 50, 86_400
CLASSES = ["=1+1", "007", "größe"]


def events(days=range(DAYS), per_day=48):
    for day in days:
        random = Random(day)
        for number in range(per_day):
            label = random.choice(CLASSES)
            yield {
                "id": f"{day}-{number}",
                "ts": START + DAY * (day + number / per_day) + 60,
                "version": "v1" if day < 30 else "v2",
                "label": label,
                "prediction": label if random.random() < 0.8 else random.choice(CLASSES),
                "segments": {"region": random.choice(["eu", "@us"])},
            }
