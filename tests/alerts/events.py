"""Small logs of each kind of task, whose quality can be turned up and down."""

import numpy as np

from benchmarks.alerts.generator import START, seeded

PER_MINUTE = 20
CLASSES = "abc"


def _pair(task, truth, answer):
    if task == "binary":
        return int(truth == 0), int((truth == 0) == (truth == answer))
    spell = {
        "multiclass": lambda code: CLASSES[code],
        "multilabel": lambda code: [CLASSES[code]] + ["x"] * (code == 0),
        "hierarchy": lambda code: f"{code // 2}/{CLASSES[code]}",
        "set": lambda code: [f"{CLASSES[code]}:0-1"],
    }
    if task == "claims":
        return [{"verdict": "entailed" if truth == answer else "contradicted"}], "an answer"
    return spell[task](truth), spell[task](answer)


def log(*phases, task="multiclass", start=0, **fields):
    """Each phase is a number of minutes and an error rate."""
    rng = seeded("log", phases, task, start)
    errors = np.concatenate([np.full(minutes * PER_MINUTE, rate) for minutes, rate in phases])
    truths = rng.integers(3, size=len(errors))
    answers = (truths + (rng.random(len(errors)) < errors) * rng.integers(1, 3, len(errors))) % 3
    events = []
    for index, pair in enumerate(zip(truths.tolist(), answers.tolist(), strict=True)):
        label, prediction = _pair(task, *pair)
        time = (START + start) * 60 + index * 60 // PER_MINUTE
        events.append({"ts": time, "label": label, "prediction": prediction, **fields})
    return events


def more(playback, events):
    return playback.play(playback.decode(events))
