"""What people call the columns of a log, and how a column with no name of its own is named."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from monitor.events.steps import cuts
from monitor.files.reading import quoted
from monitor.settings import Fields
from monitor.settings.fields import ANSWER_FIELDS

_USUAL = {
    "label": "y_true actual actuals truth ground_truth true_label true_class actual_label "
    "actual_class gold gold_label labels true_labels target y_test y_actual label_ids",
    "prediction": "y_pred predicted pred preds predictions predicted_label predicted_labels "
    "predicted_class pred_label pred_class y_hat y_predicted prediction_label predict",
    "time": "timestamp time datetime date event_time event_timestamp created_at prediction_time",
    "score": "y_score y_prob y_proba probability proba prob confidence pred_proba "
    "predicted_probability prediction_score",
    "id": "event_id prediction_id request_id inference_id",
    "model": "model_name",
    "version": "model_version",
    "probabilities": "",
    "item": "",
    "retracted": "",
}
# A score's name may also be put together, as `y_pred_proba` and `model_score` are.
_SCORE = re.compile(
    r"y?(pred|predict|predicted|prediction|model|hat|confidence)?(scores?|probs?|probas?|probability)"
)
_OF_A_CLASS = re.compile(r"(?i)((y_?)?(pred[a-z]*_)?(p|probs?|proba|probability|score)[_. ]).+")
_POSITION = re.compile(r"#?(-?[1-9][0-9]{0,2})")
_COLUMNS_LISTED = 20
# A file with none of these holds nothing to count.
ESSENTIAL = frozenset({"label", *ANSWER_FIELDS})
USUAL_NAMES = frozenset(f"{' '.join(_USUAL)} {' '.join(_USUAL.values())} ts".split())
_WEIGHTS = frozenset({"weight", "weights", "sampleweight", "sampleweights", "instanceweight"})
COUNTS = _WEIGHTS | {"count", "freq", "frequency", "n"}
"""Names of a column that may say how many events a row stands for."""
_FIRST_WORDS = {"true": "label", "actual": "label", "gold": "label", "expected": "label"}
_FIRST_WORDS |= {"pred": "prediction", "predicted": "prediction"}


def folded(name: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


KIN = {field: frozenset(map(folded, names.split())) for field, names in _USUAL.items()}
"""Each field's usual names, folded."""


def own_name(field: str) -> str:
    return "ts" if field == "time" else field


def sounds_like_a_score(name: str) -> bool:
    return _SCORE.fullmatch(folded(name)) is not None


def likely_field(path: str) -> str | None:
    """The field that a dotted path is usually, going by its last one or two steps."""
    last = [step for step in path.split(".") if not step.isdigit()][-2:]
    for name in map(folded, ["".join(last), *reversed(last)]):
        for field, kin in KIN.items():
            if kin and name in {own_name(field), *kin}:
                return field
    name = last[-1] if last else ""
    if sounds_like_a_score(name) or folded(name) in _WEIGHTS:
        return "weight" if folded(name) in _WEIGHTS else "score"
    return _FIRST_WORDS.get(re.split("[_ ]", name.lower())[0])


def class_pattern(names: Iterable[str]) -> str | None:
    """A pattern such as `prob_*`, if several of the names look like one class's probability."""
    starts = [fit[1] for name in names if (fit := _OF_A_CLASS.fullmatch(name))]
    return next((f"{start}*" for start in starts if starts.count(start) > 1), None)


def position(path: object) -> int | None:
    """The index that `#3` or `3` stands for. Users count from 1, or from -1 at the end."""
    if not isinstance(path, str) or not (fit := _POSITION.fullmatch(path)):
        return None
    return number - 1 if (number := int(fit[1])) > 0 else number


def column_keys(names: Sequence[str]) -> list[str]:
    """A key of its own for each column: `#1` for an unnamed one, `score #4` for a second one."""
    first = {name: at for at, name in reversed(list(enumerate(names)))}
    return [
        name if name and first[name] == at else f"{name} #{at + 1}".lstrip()
        for at, name in enumerate(names)
    ]


def listed(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _COLUMNS_LISTED else ""
    return ", ".join(map(quoted, names[:_COLUMNS_LISTED])) + more


def recognized(names: Collection[str], fields: Fields) -> set[str]:
    """The fields that `names` seem to hold, to tell a header from other lines."""
    present = set(map(folded, names))
    found = {"score"} if any(map(_SCORE.fullmatch, present)) else set()
    for field, kin in KIN.items():
        setting = getattr(fields, field)
        paths = setting if isinstance(setting, list) else [setting]
        given = [path for path in paths if isinstance(path, str) and position(path) is None]
        spelled = {folded(key) for path in given for key, _ in cuts(path)}
        if present & {own_name(field), *kin, *spelled}:
            found.add(field)
    return found
