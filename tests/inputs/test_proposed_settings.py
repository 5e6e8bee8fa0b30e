"""The settings file that `f1mon check` prints is saved and used as it is."""

import json
from random import Random

import pytest
import yaml
from pytest import approx
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from tests.inputs.saved import binary, table
from tests.support.command import f1mon
from tests.support.rig import fed, write_lines

TRUTH, ANSWER, SCORE = (column.tolist() for column in binary(n=100))
F1 = f1_score(TRUTH, ANSWER)


def checked(tmp_path, logs, *flags):
    """What `check` said, and the F1 of a replay under the settings that it printed."""
    said, _, settings = f1mon("check", *logs, *flags).stdout.partition("for this input\n")
    (tmp_path / "printed.yaml").write_text(settings)
    result = f1mon("replay", *logs, "--config", tmp_path / "printed.yaml", "--format", "json")
    (model,) = json.loads(result.stdout)["models"].values()
    return " ".join(said.split()), settings, model["overall"]["headline_f1"]


@pytest.mark.parametrize(
    "shape",
    [
        lambda t, a, s: {"label": t, "prediction": a},
        lambda t, a, s: {"review": {"ground_truth": t}, "out": [{"predicted_class": a}]},
        lambda t, a, s: {"actual": t, "model_score": s},
        lambda t, a, s: {"label": t, "prob_0": 1 - s, "prob_1": s},
        lambda t, a, s: {"gold": t, "prediction": [{"label": a, "score": max(s, 1 - s)}]},
        lambda t, a, s: {"label": ["x"] * t, "prediction": ["x"] * a},
        lambda t, a, s: {
            "label": ["O", "B-X" if t else "O"],
            "prediction": ["O", "B-X" if a else "O"],
        },
        lambda t, a, s: {"label": [1 - t, t], "prediction": [1 - s, s]},
    ],
)
def test_the_printed_settings_give_the_right_f1(tmp_path, shape):
    events = [shape(*row) | {"note": "x"} for row in zip(TRUTH, ANSWER, SCORE, strict=True)]
    said, settings, f1 = checked(tmp_path, [write_lines(tmp_path / "log", events)])
    assert "will be ignored: note " in said
    is_macro = "multiclass" in settings
    assert f1 == approx(f1_score(TRUTH, ANSWER, average="macro") if is_macro else F1)


def test_flags_and_a_tables_unread_columns(tmp_path):
    words = [["no: 1", "yes #"][own] for own in TRUTH], [["no: 1", "yes #"][own] for own in ANSWER]
    log = table(tmp_path, **{"user": TRUTH, "the: truth": words[0], "": words[1], "id": TRUTH})
    said, _, f1 = checked(tmp_path, [log], "--label", 2, "--prediction", 3, "--positive", "yes #")
    assert ("will be ignored: user, id " in said, f1) == (True, approx(F1))


def test_each_file_keeps_its_own_columns_and_no_secret_is_printed(tmp_path):
    config = tmp_path / "given.yaml"
    config.write_text(
        "join: {}\napi_token: hush\nkafka: {bootstrap_servers: x, options: {a: hush}}"
    )
    predictions = table(tmp_path, "p[1].csv", request_id=range(100), y_pred=ANSWER)
    labels = table(tmp_path, "l.csv", id=range(100), target=TRUTH)
    _, settings, f1 = checked(tmp_path, [predictions, labels], "--config", config)
    assert (f1, "hush" in settings, "***" in settings) == (approx(F1), False, False)
    assert "# Add kafka.options.a, which is a secret." in settings


def test_a_flag_wins_over_a_models_own_setting(tmp_path):
    config = tmp_path / "given.yaml"
    config.write_text("models: {default: {threshold: 0.9}}")
    log = table(tmp_path, label=TRUTH, score=SCORE)
    assert checked(tmp_path, [log], "--config", config, "--threshold", 0.5)[2] == approx(F1)


WORDS = ["billing", "refund", "shipping"]
random = Random(0)
TOPICS = random.choices(WORDS, k=90)
GUESSES = [topic if random.random() < 0.7 else random.choice(WORDS) for topic in TOPICS]
OF_TOPICS = f1_score(TOPICS, GUESSES, average="macro")


@pytest.mark.parametrize(
    "shape",
    [
        lambda t, a: {"true_topic": t, "predicted_topic": a, "score": 0.7},
        lambda t, a: {"label": t, "response": json.dumps({"predictions": [a]})},
        lambda t, a: {"prediction": a, "meta": {"ground_truth": False}, "review": {"gold": t}},
        lambda t, a: {"label": t, "draft": {"pred": random.choice(WORDS)}, "out": {"pred": a}},
        lambda t, a: {
            "label": t,
            "prediction": a,
            "meta": {"timestamp": "n/a yet", "weight": "5 kg"},
        },
    ],
)
def test_the_likeliest_advice_gives_way_to_one_that_works(tmp_path, shape):
    log = write_lines(tmp_path / "log", list(map(shape, TOPICS, GUESSES)))
    assert checked(tmp_path, [log])[2] == approx(OF_TOPICS)


def batches(column, size=16):
    return [column[at : at + size] for at in range(0, len(column), size)]


@pytest.mark.parametrize(
    "events",
    [
        [{"label": topic, "score": 0.7} for topic in TOPICS],
        [{"label": topic, "copy": {"predicted": topic}} for topic in TOPICS],
        [{"prediction": topic, "notes": [{"ground_truth": False}]} for topic in TOPICS],
        [{"label": topic, "out": {"scores": [0.7, 0.2, 0.1]}} for topic in TOPICS],
        *(
            [{"label": t, "prediction": a} for t, a in zip(*map(batches, sides), strict=True)]
            for sides in ((TOPICS, GUESSES), (TOPICS[:32], GUESSES[:32]), (TRUTH, ANSWER))
        ),
    ],
)
def test_advice_with_an_absurd_result_is_withheld(tmp_path, events):
    said = f1mon("check", write_lines(tmp_path / "log", events)).stdout
    assert yaml.safe_load(said.partition("for this input\n")[2]) == {}
    assert "look like fields" not in said


def test_lists_among_single_classes(tmp_path):
    labels = ['{"choices": ["billing", "refund"]}', *TOPICS[1:]]
    log = table(tmp_path, label=labels, prediction=GUESSES)
    marks = MultiLabelBinarizer().fit([WORDS]).transform
    truth = marks([["billing", "refund"], *([topic] for topic in TOPICS[1:])])
    expected = f1_score(truth, marks([[guess] for guess in GUESSES]), average="macro")
    assert checked(tmp_path, [log])[2] == approx(expected)


def test_one_column_in_each_of_two_files_is_not_advised_as_both_sides(tmp_path):
    (log := tmp_path / "predictions.txt").write_text("0\n1\n")
    said = f1mon("check", log).stderr
    assert ("side by side" in said, "--label" in said) == (True, False)


@pytest.mark.parametrize(
    ("predictions", "advice", "is_given"),
    [
        ([WORDS.index(guess) for guess in GUESSES], "`classes`", True),
        ([0] * 90, "`classes`", False),
        ([random.random() for _ in TOPICS], "`threshold`", False),
        (["[{a: b}, c]"] * 90, "`separator", False),
    ],
)
def test_a_warning_names_a_setting_only_if_it_would_help(predictions, advice, is_given):
    events = [{"label": t, "prediction": a} for t, a in zip(TOPICS, predictions, strict=True)]
    first, *_ = fed(events).report()["warnings"]
    assert (advice in first) == is_given
