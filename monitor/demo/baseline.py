"""The moderation model's simulated test set. `python -m monitor.demo.baseline` writes it anew."""

import csv
import io
import json
from pathlib import Path
from random import Random

from monitor.demo.models import Conditions, moderation

TEST_SET = Path(__file__).with_name("moderation-test.csv")
_ROWS = 2000


def simulated_test_set() -> str:
    random, healthy = Random(1), Conditions(degraded=False, novel=False, rollout=False)
    events = [moderation(random, healthy) for _ in range(_ROWS)]
    table = csv.DictWriter(text := io.StringIO(), list(events[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(event | {"features": json.dumps(event["features"])} for event in events)
    return text.getvalue()


if __name__ == "__main__":
    TEST_SET.write_text(simulated_test_set(), encoding="utf-8")
