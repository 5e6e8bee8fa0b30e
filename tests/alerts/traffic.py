"""A monitor that is fed minute after minute of made-up traffic."""

from random import Random

from tests.support.rig import NOON, Rig


class Feed:
    """An event maker takes a random generator, and gives an event without a time."""

    def __init__(self, rig, seed=0):
        self.rig, self.random, self.minute = rig, Random(seed), 0

    def send(self, make, minutes, rate=100):
        """Every one of these minutes has been judged when it returns."""
        for start in range(0, minutes, 10):
            events = [
                {"ts": NOON + 60 * (self.minute + minute) + 60 * index / rate, **make(self.random)}
                for minute in range(min(10, minutes - start))
                for index in range(rate)
            ]
            self.minute += min(10, minutes - start)
            self.rig.time = NOON + 60 * self.minute
            assert self.rig.feed(events) == []
            self.rig.time += 35
            self.rig.flush()
        return self

    def incidents(self, kind=None):
        return [i for i in self.rig.report()["incidents"] if kind in (None, i["kind"])]

    def resolutions(self, kind=None):
        return [incident["resolution"] for incident in self.incidents(kind)]


def feed(**settings):
    return Feed(Rig(**settings))


def send(run, make, hours, *, every=5, each=20):
    """A few events in one minute of every few."""
    minutes = range(run.minute, run.minute + 60 * hours, every)
    run.minute += 60 * hours
    run.rig.time = NOON + 60 * run.minute
    run.rig.feed(
        [{"ts": NOON + 60 * at, **make(run.random)} for at in minutes for _ in range(each)]
    )
    run.rig.time += 35
    run.rig.flush()
    return run


def classifier(classes, accuracy, weights=None, **fields):
    def make(random):
        [truth] = random.choices(classes, weights)
        is_right = random.random() < accuracy
        prediction = truth if is_right else random.choice([c for c in classes if c != truth])
        return {"label": truth, "prediction": prediction, **fields}

    return make


def mixed(*parts):
    """Each part is a weight and an event maker."""
    weights, makers = zip(*parts, strict=True)
    return lambda random: random.choices(makers, weights)[0](random)
