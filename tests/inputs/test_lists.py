"""Lists as tools save them, against scikit-learn and seqeval."""

import json
from random import Random

import numpy as np
import pytest
from pytest import approx
from seqeval import metrics as seqeval
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from monitor.events.literals import parse_cell
from tests.inputs.saved import refusal, scored, table
from tests.support.rig import Rig, fed, write_lines

NAMES = np.array(["it's", "b c", "d", "e"])


def vectors(width=4):
    return (np.random.default_rng(0).random((2, 80, width)) < 0.35).astype(int)


def assert_multilabel(scores, truth, answer):
    assert scores["n"] == len(truth)
    for average in ("micro", "macro"):
        assert scores[average]["f1"] == approx(f1_score(truth, answer, average=average))


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: json.dumps(row.tolist()),
        str,
        repr,
        lambda row: str(row.astype(float)),
        lambda row: str(row.astype(bool)),
        lambda row: repr(row.astype(np.int8)),
        lambda row: str(list(row)),
        lambda row: str(NAMES[row == 1]),
        lambda row: repr(NAMES[row == 1]),
        lambda row: str(list(NAMES[row == 1])),
        lambda row: str(NAMES[row == 1].tolist()),
        lambda row: str(tuple(NAMES[row == 1].tolist())),
        lambda row: str(set(NAMES[row == 1].tolist())),
        lambda row: str(row.nonzero()[0]),
        lambda row: "[" + ", ".join(f"u{name!r}" for name in NAMES[row == 1].tolist()) + "]",
        lambda row: f"c({json.dumps(NAMES[row == 1].tolist())[1:-1]})",
    ],
)
def test_every_spelling_is_refused_without_a_task_and_right_with_it(tmp_path, spell):
    truth, answer = vectors()
    log = table(tmp_path, label=list(map(spell, truth)), prediction=list(map(spell, answer)))
    assert "(--task): multilabel" in refusal(log)
    assert_multilabel(scored(tmp_path, log, "--task", "multilabel")[0], truth, answer)


@pytest.mark.parametrize("text", ["[1 0 ... 0]", "[UNK]", "(1)", "[open('x')]", "[a, b]", "[1"])
def test_other_text_is_no_list(text):
    assert parse_cell(text) is None


@pytest.mark.parametrize(
    ("separator", "around"), [(",", "{}"), ("|", "{}"), (",", "[{}]"), (",", "{{{}}}")]
)
def test_separated_lists_are_noticed_and_an_empty_cell_is_an_empty_list(
    tmp_path, separator, around
):
    truth, answer = vectors()
    names = np.array(list("abcd"))
    label, prediction = (
        [around.format(separator.join(names[row == 1])) for row in side] for side in (truth, answer)
    )
    log = table(tmp_path, row=range(len(label)), label=label, prediction=prediction)
    said = Rig()
    said.feed([{"label": t, "prediction": p} for t, p in zip(label, prediction, strict=True)])
    assert f'`task: multilabel` and `separator: "{separator}"`' in str(said.report()["warnings"])
    scores, _ = scored(tmp_path, log, defaults={"task": "multilabel", "separator": separator})
    assert_multilabel(scores, truth, answer)


def test_beside_lists_in_brackets_an_empty_label_is_not_known():
    events = [{"label": "", "prediction": "['a']"}, {"label": "['a']", "prediction": ""}]
    scores = fed(events, defaults={"task": "multilabel"}).overall()
    assert (scores["n"], scores["predictions"], scores["micro"]["f1"]) == (1, 2, 0)


def test_an_empty_list_meets_its_other_half_in_a_join():
    events = [{"id": 1, "prediction": ""}, {"id": 1, "label": "a"}, {"id": 2, "prediction": "a"}]
    events += [{"id": 2, "label": ""}, {"id": 3, "prediction": "a", "label": ""}]
    rig = fed(events, join={}, defaults={"task": "multilabel", "separator": ","})
    assert (rig.overall()["n"], rig.overall()["predictions"]) == (2, 3)


def as_events(truth, answer):
    return [{"label": t, "prediction": a} for t, a in zip(truth, answer, strict=True)]


def test_vectors_take_their_names_from_classes():
    events = as_events([[1, 0, 0], [1, 1, 0]], [[0, 0, 1], [1, 0, 0]])
    rig = fed(events, defaults={"task": "multilabel", "classes": ["x", "y", "z"]})
    f1s = {name: own["f1"] for name, own in rig.overall()["classes"].items()}
    assert f1s == approx({"x": 2 / 3, "y": 0, "z": 0})
    assert rig.send({"label": [1, 0, 0, 0], "prediction": [1, 0, 0]}) == ["bad_label"]


@pytest.mark.parametrize("one_hot", [True, False])
def test_vectors_of_two_could_be_classes_so_they_are_refused_until_that_is_said(tmp_path, one_hot):
    truth, answer = vectors(2)
    if one_hot:
        truth[:, 1], answer[:, 1] = 1 - truth[:, 0], 1 - answer[:, 0]
    events = as_events(truth.tolist(), answer.tolist())
    said = refusal(write_lines(tmp_path / "log", events), "--task", "multilabel")
    assert "`classes: [first, second]`" in said and "`classes: [0, 1]`" in said
    live = fed(events, defaults={"task": "multilabel"})
    assert (live.overall()["headline_f1"], live.series("f1mon_headline_f1")) == (None, [])
    assert list(live.overall()["withheld"]) == ["ambiguous_lists"]
    for setting in ({"classes": ["first", "second"]}, {"by_position": True}):
        rig = fed(events, defaults={"task": "multilabel", **setting})
        assert_multilabel(rig.overall(), truth, answer)
    for setting in ({"classes": [0, 1]}, {"by_position": False}) if one_hot else ():
        assert fed(events, defaults={"task": "multilabel", **setting}).overall()["headline_f1"] == 1


def test_lists_of_the_classes_0_and_1_are_not_in_doubt():
    truth, answer = vectors(2)
    events = as_events(*([row.nonzero()[0] for row in side] for side in (truth, answer)))
    assert_multilabel(fed(events, defaults={"task": "multilabel"}).overall(), truth, answer)


def tagged(seed=0):
    """Sentences with a part of speech for each word."""
    random, tags = Random(seed), ["NOUN", "VERB", "DET", "ADJ"]
    truth = [random.choices(tags, k=random.randrange(3, 12)) for _ in range(40)]
    return truth, [[t if random.random() < 0.7 else random.choice(tags) for t in r] for r in truth]


@pytest.mark.parametrize("task", ["multilabel", "set"])
def test_a_tag_for_each_word_is_refused_until_it_is_said_how_to_read_it(tmp_path, task):
    truth, answer = tagged()
    log = write_lines(tmp_path / "log", as_events(truth, answer))
    said = refusal(log, "--task", task)
    assert "`by_position: true`" in said and "`by_position: false`" in said
    scores, _ = scored(tmp_path, log, defaults={"task": task, "by_position": True})
    for average in ("micro", "macro"):
        words = ([tag for row in side for tag in row] for side in (truth, answer))
        assert scores[average]["f1"] == approx(f1_score(*words, average=average))
    scores, _ = scored(tmp_path, log, defaults={"task": task, "by_position": False})
    marks = MultiLabelBinarizer().fit(truth).transform
    assert scores["micro"]["f1"] == approx(f1_score(marks(truth), marks(answer), average="micro"))


def test_calls_that_repeat_in_lists_of_any_length_are_sets():
    (truth, _), (answer, _) = tagged(0), tagged(1)
    assert fed(as_events(truth, answer), defaults={"task": "multilabel"}).overall()["headline_f1"]


def test_comparing_by_position_drops_what_was_counted_as_sets():
    rig = fed(as_events(*tagged()), defaults={"task": "set"})
    assert rig.restart(defaults={"task": "set", "by_position": False}) == []
    assert rig.overall()["headline_f1"]
    assert "Dropped all" in rig.restart(defaults={"task": "set", "by_position": True})[0]


def test_an_object_that_holds_only_a_list_is_that_list_and_any_other_is_refused():
    rig = Rig(defaults={"task": "multilabel", "separator": ","})
    assert rig.send({"label": '{"choices": ["a", "b"]}', "prediction": "a,b"}) == []
    assert (rig.overall()["exact_match"], set(rig.overall()["classes"])) == (1, {"a", "b"})
    for label in (
        '{"denied": ["a"]}',
        '{"choices": ["a", "b"], "by": 7}',
        '{"choices": ["a", "b"',
        '[{"a": 1}, {',
    ):
        assert rig.send({"label": label, "prediction": "a"}) == ["bad_label"]


SPANS = [
    lambda kind, at: {"type": kind, "start": at, "end": at + 4, "confidence": at / 100},
    lambda kind, at: {"label": kind, "start": float(at), "end": str(at + 4), "kb_id": None},
    lambda kind, at: {
        "entity_group": kind,
        "score": 0.5,
        "word": "Oslo",
        "start": at,
        "end": at + 4,
    },
    lambda kind, at: {"Type": kind, "BeginOffset": at, "EndOffset": at + 4, "Text": "Oslo"},
    lambda kind, at: {"category": kind, "offset": at, "length": 4},
    lambda kind, at: {"labels": [kind], "start": at, "end": at + 4, "tokens": [1, 2]},
    lambda kind, at: {"tag": kind, "span": [at, at + 4]},
    lambda kind, at: [at, at + 4, kind],
    lambda kind, at: [at, at + 4, kind, 0.9],
    lambda kind, at: [kind, at, at + 4],
    lambda kind, at: ["Oslo", at, at + 4, kind],
]


@pytest.mark.parametrize("answered", SPANS)
@pytest.mark.parametrize("true", SPANS[:3])
def test_a_span_is_its_type_and_place_whatever_else_it_carries(true, answered):
    label = [true("PER", 0), true("LOC", 10), true("LOC", 20)]
    prediction = [answered("PER", 0), answered("ORG", 10), answered("LOC", 21), answered("LOC", 20)]
    scores = fed(as_events([label], [prediction]), defaults={"task": "set"}).overall()
    assert scores["headline_f1"] == approx(2 * 2 / (3 + 4))


@pytest.mark.parametrize(
    "item",
    [
        lambda name: {"start": 0, "end": 5, "kind_of_thing": name},
        lambda name: {"type": "entity", "label": name, "start": 0, "end": 5},
        lambda name: {"type": "trip", "start": "Paris", "end": "Rome", "who": name},
        lambda name: {"type": "review", "text": "x", "score": len(name)},
        lambda name: [0, 5, "Paris", name],
    ],
)
def test_items_that_differ_are_never_taken_for_equal(item):
    rig = Rig(defaults={"task": "set"})
    rejected = rig.send({"label": [item("PERSON")], "prediction": [item("LOC")]})
    assert rejected or rig.overall()["headline_f1"] == 0


def test_postgresql_quotes_only_some_items():
    rig = fed(
        as_events(['{a,"b c","d,e"}'], [["a", "b c", "d,e"]]),
        defaults={"task": "multilabel", "separator": ","},
    )
    assert rig.overall()["exact_match"] == 1


@pytest.mark.parametrize("setting", [{"by_position": True}, {"classes": ["O", "B-X", "I-X"]}])
def test_padding_is_taken_out_of_both_sides(setting):
    events = as_events([[-100, 1, -100, 2, 0, 0, -100]], [[2, 1, 0, 2, 0, 0, 1]])
    scores = fed(events, defaults={"task": "set", "no_label": [-100], **setting}).overall()
    assert (scores["headline_f1"], scores["exact_match"]) == (1, 1)
    events.append(events[0] | {"prediction": None})
    scores = fed(events, defaults={"task": "set", "no_label": [-100], **setting}).overall()
    assert (scores["micro"]["recall"], scores["unanswered"]) == (0.5, 1)


def test_an_item_with_no_place_is_all_but_its_confidence():
    label = [{"type": "PER", "text": "Ada"}, {"type": "PER", "text": "Bo", "role": "buyer"}]
    prediction = [{"label": "PER", "word": "Ada", "score": 0.9}, label[1] | {"role": "seller"}]
    scores = fed(as_events([label], [prediction]), defaults={"task": "set"}).overall()
    assert scores["headline_f1"] == 0.5


def test_items_that_are_spelled_in_two_ways_get_a_warning():
    events = as_events([[{"type": "PER", "text": "Ada"}]] * 20, [[[0, 3, "PER"]]] * 20)
    assert "no predicted item" in str(fed(events, defaults={"task": "set"}).report()["warnings"])


def test_a_multilabel_prediction_may_be_probabilities():
    truth, _ = vectors()
    chances = np.random.default_rng(1).random(truth.shape)
    rig = fed(as_events(truth, chances), defaults={"task": "multilabel", "threshold": 0.3})
    assert_multilabel(rig.overall(), truth, chances >= 0.3)


def test_with_a_task_one_class_may_be_boxed_or_one_hot_or_look_like_a_list():
    events = as_events([[0, 0, 1], "[1]", "[0, 10]"], [[0.1, 0.2, 0.7], 1, "[0, 10]"])
    scores = fed(events, defaults={"task": "multiclass"}).overall()
    assert (scores["accuracy"], set(scores["classes"])) == (1, {"2", "1", "[0, 10]"})


@pytest.mark.parametrize("marks", ["BI", "BIES"])
def test_tags_score_as_in_seqeval(tmp_path, marks):
    random = Random(0)
    tags = ["O"] * 4 + [f"{mark}-{kind}" for mark in marks for kind in ("PER", "ORG-X")]
    truth = [["O", *random.choices(tags, k=random.randrange(12))] for _ in range(300)]
    answer = [[t if random.random() < 0.8 else random.choice(tags) for t in row] for row in truth]
    log = write_lines(tmp_path / "log", as_events(truth, answer))
    scores, _ = scored(tmp_path, log, "--task", "set")
    for average in ("micro", "macro"):
        assert scores[average]["f1"] == approx(seqeval.f1_score(truth, answer, average=average))

    names = list(dict.fromkeys(tags))
    numbers = ([list(map(names.index, row)) for row in side] for side in (truth, answer))
    rig = fed(as_events(*numbers), defaults={"task": "set", "classes": names})
    assert rig.overall()["headline_f1"] == approx(scores["headline_f1"])


@pytest.mark.parametrize(
    ("task", "value"),
    [
        ("set", [1, 0, 1]),
        ("set", [0, 3, 4, 0]),
        ("set", ["O", "PER", "O"]),
        ("multilabel", ["O", "B-PER"]),
        ("multilabel", [0, 3, 4, 0]),
    ],
)
def test_positions_are_never_dropped_in_silence(task, value):
    (rejection,) = Rig(defaults={"task": task}).feed({"label": value, "prediction": value})
    assert "`task: set`" in rejection.detail


def test_items_that_only_resemble_tags_stay_items():
    events = as_events(
        [["E-mail", "U-turn"], ["I-95", "I-80"]], [["U-turn", "E-mail"], ["I-80", "I-95"]]
    )
    assert list(fed(events, defaults={"task": "set"}).overall()["classes"]) == ["(untyped)"]


def test_verdicts_may_be_numbers_under_aliases():
    labels = [[{"verdict": 1, "citations": [0]}, 0], ["1", "0.0"], [{"verdict": True}]]
    events = [{"label": label} for label in labels]
    assert "`aliases`" in Rig(defaults={"task": "claims"}).feed(events)[0].detail
    rig = fed(events, defaults={"task": "claims", "aliases": {1: "entailed", 0: "neutral"}})
    assert rig.overall()["headline_f1"] == approx(3 / 5)
    assert rig.overall()["claims"]["citation_precision"] == 1


@pytest.mark.parametrize(
    ("truth", "answer"), [(["B_PER", "O"], ["O", "B_PER"]), ([[0, 3, "PER"]], [[1, 3, "PER"]])]
)
def test_other_spellings_of_an_entity(truth, answer):
    scores = fed(as_events([truth], [answer]), defaults={"task": "set"}).overall()
    assert (scores["headline_f1"], list(scores["classes"])) == (0, ["PER"])


def test_new_names_for_the_places_drop_what_was_counted_by_number():
    rig = fed(as_events([[1, 0, 0]], [[1, 0, 0]]), defaults={"task": "multilabel"})
    assert "Dropped all" in rig.restart(defaults={"task": "multilabel", "classes": list("abc")})[0]
    rig.feed(as_events([["a"]], [["a"]]))
    assert rig.restart(defaults={"task": "multilabel", "classes": list("abcd")}) == []
