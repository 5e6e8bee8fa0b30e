import base64
import copy
import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from monitor import Monitor
from monitor.cli.app import app
from monitor.events.batch import MessageMetadata, Reason, Rejected
from monitor.events.envelopes import ENVELOPES

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
TIME = "2026-01-05T09:00:00Z"
CONTRACT = ("id", "ts", "model", "version", "prediction", "label", "score", "probabilities")


def unwrap(name, message, headers=None, **record):
    pairs = [(key, value.encode()) for key, value in (headers or {}).items()]
    return ENVELOPES[name](message, MessageMetadata(**{"position": 1, "headers": pairs, **record}))


def only(documents, *keys):
    return [{key: d[key] for key in keys or CONTRACT if key in d} for d in documents]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


DATA = {"prediction": "a"}
STRUCTURED = {"specversion": "1.0", "id": "e 1", "time": TIME, "team": "x"}


@pytest.mark.parametrize(
    ("message", "headers"),
    [
        (DATA, {"ce_id": "e 1", "ce_time": TIME, "ce_team": "x"}),
        (DATA, {"ce-id": "e%201", "ce-time": TIME, "ce-team": "x"}),
        ({**STRUCTURED, "data": DATA}, {}),
        ({**STRUCTURED, "data": json.dumps(DATA)}, {}),
        ({**STRUCTURED, "data_base64": encoded(json.dumps(DATA))}, {}),
        (
            {**STRUCTURED, "data": DATA},
            {"ce-id": "e 1", "content-type": "application/cloudevents+json; charset=utf-8"},
        ),
    ],
)
def test_every_cloudevents_mode_gives_the_same_event(message, headers):
    (document,) = unwrap("cloudevents", message, headers)
    assert only([document]) == [{"id": "e 1", "ts": TIME, "prediction": "a"}]
    assert document["ce"]["team"] == "x"


@pytest.mark.parametrize(
    ("header", "sent", "read"),
    [
        ("ce-team", '"risk team"', "risk team"),
        ("ce-team", r'"a \"b\" \\ %C3%A9"', 'a "b" \\ é'),
        ("ce-team", "%22a%5Cb%22", r'"a\b"'),
        ("ce-team", '"a" or "b"', '"a" or "b"'),
        ("ce-team", '{"X-Team":["a"]}', '{"X-Team":["a"]}'),
        ("ce_team", '"a%20b"', '"a%20b"'),
    ],
)
def test_an_http_header_is_unquoted_and_then_percent_decoded(header, sent, read):
    assert unwrap("cloudevents", DATA, {header: sent})[0]["ce"]["team"] == read


def test_the_data_keeps_its_own_id_and_a_plain_event_passes():
    label = {"id": "p1", "label": "a"}
    assert unwrap("cloudevents", {**STRUCTURED, "data": label})[0]["id"] == "p1"
    assert unwrap("cloudevents", label) == unwrap("kserve", label) == [label]


def test_rows_of_one_cloudevent_never_share_an_id():
    rows = unwrap("cloudevents", {**STRUCTURED, "data": [DATA, DATA]})
    assert [row["id"] for row in rows] == ["e 1:0", "e 1:1"]
    posted = [unwrap("cloudevents", DATA, {"ce-id": "e"}, position=n)[0]["id"] for n in (1, 2)]
    assert posted == ["e", "e:1"]
    assert unwrap("cloudevents", DATA, {"ce_id": "e"}, position=7)[0]["id"] == "e"


def kserve(kind, body, **more):
    headers = {"ce-id": "r", "ce-time": TIME, "ce-inferenceservicename": "fraud", **more}
    return unwrap("kserve", body, {"ce-type": f"org.kubeflow.serving.inference.{kind}", **headers})


def tensor(name, shape, data):
    return {"name": name, "shape": shape, "datatype": "FP32", "data": data}


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ([1, "b"], [{"prediction": 1}, {"prediction": "b"}]),
        ([2.0, 0.0], [{"prediction": 2}, {"prediction": 0}]),
        ([0.9, 1], [{"score": 0.9}, {"score": 1}]),
        ([[0.9], [0.2]], [{"score": 0.9}, {"score": 0.2}]),
        ([[0.1, 0.9], [1, 0]], [{"probabilities": [0.1, 0.9]}, {"probabilities": [1, 0]}]),
        ([["a"], []], [{"prediction": ["a"]}, {"prediction": []}]),
        ([{"label": "a", "score": 0.7}], [{"prediction": "a", "score": 0.7}]),
    ],
)
def test_kinds_of_answer(predictions, expected):
    assert only(kserve("response", {"predictions": predictions}), *CONTRACT[4:]) == expected


@pytest.mark.parametrize("data", [[0.1, 0.9, 0.8, 0.2], [[0.1, 0.9], [0.8, 0.2]]])
def test_a_v2_response(data):
    outputs = [tensor("predict", [2, 1], [1, 0]), tensor("proba", [2, 2], data)]
    rows = kserve("response", {"model_name": "m", "model_version": "3", "outputs": outputs})
    shared = {"ts": TIME, "model": "m", "version": "3"}
    assert only(rows) == [
        {**shared, "id": "r:0", "prediction": 1, "probabilities": [0.1, 0.9]},
        {**shared, "id": "r:1", "prediction": 0, "probabilities": [0.8, 0.2]},
    ]
    assert rows[1]["output"] == {"predict": 0, "proba": [0.8, 0.2]}


@pytest.mark.parametrize(
    "body",
    [
        {"instances": [{"label": "eu"}, {"label": "us"}]},
        {"inputs": {"label": ["eu", "us"]}},
        {"inputs": [tensor("label", [2], ["eu", "us"])]},
    ],
)
def test_a_request_is_context_and_its_features_are_never_fields(body):
    assert only(kserve("request", body), "id", "label", "features", "$context") == [
        {"id": "r:0", "features": {"label": "eu"}, "$context": True},
        {"id": "r:1", "features": {"label": "us"}, "$context": True},
    ]


@pytest.mark.parametrize(("rows", "ids"), [([1], ["r"]), ([1, 0], ["r:0", "r:1"])])
def test_a_list_of_labels_gets_the_ids_of_the_rows(rows, ids):
    labels = unwrap("kserve", {"id": "r", "labels": rows})
    assert [(row["id"], row["label"]) for row in labels] == list(zip(ids, rows, strict=True))
    assert [row["id"] for row in kserve("response", {"predictions": rows})] == ids


def test_explanations_are_skipped():
    assert kserve("response", {"masks": []}, **{"ce-component": "explainer"}) == []


@pytest.mark.parametrize("op", "cur")
@pytest.mark.parametrize("with_schema", [False, True])
def test_a_written_row_is_a_label_at_its_commit(op, with_schema):
    change = {
        "op": op,
        "after": {"id": 7, "label": 1, "ts": 5},
        "source": {"ts_ms": 9},
        "ts_ms": 11,
    }
    (row,) = unwrap("debezium", {"schema": {}, "payload": change} if with_schema else change)
    assert only([row], *CONTRACT, "retracted") == [{"id": 7, "ts": 9, "label": 1}]
    assert row["row"]["ts"] == 5


@pytest.mark.parametrize(
    ("before", "key"),
    [({"id": 7}, None), ({"id": 7}, b"\0avro"), (None, b'{"schema": {}, "payload": {"id": 7}}')],
)
def test_a_delete_retracts(before, key):
    rows = unwrap("debezium", {"op": "d", "before": before, "after": None}, key=key)
    assert only(rows, "id", "retracted") == [{"id": 7, "retracted": True}]


def test_an_update_to_null_retracts_unless_the_row_is_a_prediction():
    monitor = Monitor({"join": {}, "sources": {"python": {"envelope": "debezium"}}})

    def pairs_after(op, **row):
        assert not monitor.feed({"op": op, "after": {"id": 7, **row}})
        return monitor.report()["models"]["default"]["overall"]["n"]

    assert pairs_after("c", prediction=1) == 0
    assert pairs_after("c", label=1) == 1
    assert pairs_after("u", prediction=1) == 1
    assert pairs_after("u", label=None) == 0
    assert pairs_after("u", label=0) == 1


@pytest.mark.parametrize(
    "message", [{"op": "t"}, {"ts_ms": 1}, {"ddl": "x"}, {"schema": None, "payload": None}]
)
def test_changes_without_a_row_are_skipped(message):
    assert unwrap("debezium", message) == []


def capture(data, encoding="CSV", given="x"):
    parts = {"endpointOutput": {"data": data, "encoding": encoding}}
    parts["endpointInput"] = {"data": given, "encoding": "CSV"}
    return {"captureData": parts, "eventMetadata": {"eventId": "e", "inferenceTime": TIME}}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (capture("0.9\n"), [{"score": 0.9}]),
        (capture("01"), [{"prediction": "01"}]),
        (capture("yes,0.9"), [{"prediction": "yes"}]),
        (capture("0.1,0.9"), [{"probabilities": [0.1, 0.9]}]),
        (capture("0.1,0.9", given="a\nb"), [{"score": 0.1}, {"score": 0.9}]),
        (capture("0.1\n0.9"), [{"score": 0.1}, {"score": 0.9}]),
        (capture("0\n0.9"), [{"score": 0}, {"score": 0.9}]),
        (capture("0,1e-3,0.999"), [{"probabilities": [0, 0.001, 0.999]}]),
        (capture(encoded("1e-3"), "BASE64"), [{"score": 0.001}]),
        (capture(encoded('{"predictions": [2]}'), "BASE64"), [{"prediction": 2}]),
        (
            capture('{"predictions": [{"score": 0.9, "predicted_label": 1}]}', "JSON"),
            [{"prediction": 1, "score": 0.9}],
        ),
    ],
)
def test_captured_outputs(message, expected):
    assert only(unwrap("sagemaker", message), *CONTRACT[4:]) == expected


def test_the_inference_id_is_preferred_and_truth_has_no_time():
    message = capture("1")
    message["eventMetadata"]["inferenceId"] = "i"
    assert only(unwrap("sagemaker", message)) == [{"id": "i", "ts": TIME, "prediction": "1"}]
    truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "i"}}
    assert only(unwrap("sagemaker", truth)) == [{"id": "i", "label": "1"}]


RESPONSE = {**STRUCTURED, "type": "org.kubeflow.serving.inference.response"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cloudevents", STRUCTURED),
        ("cloudevents", {**STRUCTURED, "data": "private"}),
        ("kserve", {**RESPONSE, "data": {"error": "private"}}),
        ("kserve", {**RESPONSE, "data": {"outputs": [tensor("private", [10**12], [1])]}}),
        ("debezium", {"op": "private"}),
        ("debezium", {"op": "d", "before": None}),
        ("sagemaker", capture("private!", "BASE64")),
        ("sagemaker", capture("")),
    ],
)
def test_a_bad_envelope_is_rejected_without_quoting_it(name, message):
    with pytest.raises(Rejected) as error:
        unwrap(name, message)
    assert error.value.reason == Reason.INVALID_ENVELOPE
    assert "private" not in error.value.detail


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@pytest.mark.parametrize("name", ENVELOPES)
def test_any_value_anywhere_gives_documents_or_a_rejection(name):
    rng = random.Random(name)
    files = sorted((EXAMPLES / name).glob("*.jsonl"))
    messages = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    odd = [None, True, -1, 0, 1e308, float("nan"), "", '"', "é\0", "[" * 2000, [], [[]], [{}], {}]
    for _ in range(1500):
        message = copy.deepcopy(rng.choice(messages))
        for _ in range(rng.randint(1, 2)):
            holder, key = rng.choice(list(places(message)))
            holder[key] = copy.deepcopy(rng.choice(odd))
        try:
            assert all(isinstance(document, dict) for document in unwrap(name, message))
        except Rejected as rejected:
            assert rejected.reason == Reason.INVALID_ENVELOPE


@pytest.mark.parametrize(
    ("name", "model", "right", "segments"),
    [
        ("cloudevents", "triage", 2, {"channel": {"chat": 1, "mail": 2}}),
        ("kserve", "fraud", 2, {"region": {"eu": 1, "us": 2}}),
        # Four labels, of which one is corrected and one deleted.
        ("debezium", "fraud", 2, {}),
        ("sagemaker", "churn", 2, {"plan": {"basic": 1, "plus": 2}}),
    ],
)
def test_each_example_runs_as_its_first_line_says(monkeypatch, name, model, right, segments):
    monkeypatch.chdir(EXAMPLES / name)
    command = Path("f1mon.yaml").read_text().splitlines()[0].removeprefix("# f1mon").split()
    result = CliRunner().invoke(app, [*command, "--format", "json"], catch_exceptions=False)
    report = json.loads(result.stdout)
    assert (report["events"]["rejected"], list(report["models"])) == (0, [model])
    found = report["models"][model]
    assert (found["overall"]["n"], found["overall"]["accuracy"]) == (3, pytest.approx(right / 3))
    for segment, sizes in segments.items():
        assert {value: part["n"] for value, part in found["segments"][segment].items()} == sizes
