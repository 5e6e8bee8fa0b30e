"""The model is blamed only on evidence."""

import re

import numpy as np
import pytest

from benchmarks.alerts.playback import DATA, Playback, baseline_of, read_log
from tests.alerts.lives import Run, life
from tests.alerts.traffic import classifier, feed


def cause(run):
    [page] = run.incidents("f1_drop")
    assert page["latest"]["cause"] == page["explanation"]["cause"]
    return page["explanation"]["cause"]


def with_amount(accuracy, scale=1):
    def make(random):
        amount = scale and scale * random.uniform(1, 9)
        return classifier("abc", accuracy)(random) | {"features": {"amount": amount}}

    return make


def test_more_errors_alone_show_no_cause():
    run = feed().send(classifier("abc", 0.94), 60).send(classifier("abc", 0.7), 20)
    assert cause(run) == "unknown"
    assert "the cause is unknown" in run.incidents()[0]["summary"]


def test_an_unknown_cause_comes_with_what_did_change():
    usual = classifier("abc", 0.94)
    run = feed().send(usual, 60).send(lambda random: usual(random) | {"prediction": "a"}, 20)
    summary = run.incidents("f1_drop")[0]["summary"]
    assert re.search(r"What changed: predictions of a from 3\d% to 100%", summary)


@pytest.mark.parametrize(
    ("scale", "blamed"), [(1, "model"), (None, "model"), (1.9, "unknown"), (1.4, "unknown")]
)
def test_steady_or_broken_inputs_blame_the_model_and_moved_ones_do_not(scale, blamed):
    run = feed(fields={"features": "features"}).send(with_amount(0.94), 200)
    assert cause(run.send(with_amount(0.7, scale), 30)) == blamed


@pytest.mark.parametrize(("since", "blamed", "new"), [(29, "model", ["v2"]), (10, "unknown", [])])
def test_a_version_is_new_only_if_it_came_with_the_fall(since, blamed, new):
    traffic = life(30)
    traffic.names["version"] = np.where(traffic.days >= since, "v2", "v1")
    [page] = Run(traffic.set_f1(traffic.days >= 29, 0.7)).until().incidents()
    assert (page.explanation.f1.cause, page.explanation.f1.new_versions) == (blamed, new)
    assert new or page.slice == ("", "")


@pytest.mark.skipif(not DATA.is_dir(), reason="the real logs are not here")
def test_german_tweets_are_not_blamed_on_a_model_of_english_ones():
    reference, log = (read_log(f"embeddings/toxicity{part}") for part in (".reference", ""))
    run = Playback({}, baseline_of(reference))
    [page] = run.play(run.decode(log)).incidents("f1_drop")
    assert page.explanation.f1.cause == "unknown"
