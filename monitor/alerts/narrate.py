"""An explanation as the sentences of an alert."""

from typing import Any

from monitor.names import slice_name

Explanation = dict[str, Any]
MOSTLY = 2 / 3
_NAMED = 3
_VAGUE_INTERVAL = 0.4
_PLAIN_FALL = 0.02
CAUSES = {
    "model": "the model got worse",
    "traffic": "the traffic changed",
    "both": "the traffic changed and the model got worse",
}


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def _with_interval(level: dict[str, Any]) -> str:
    low, high = level["interval"]
    return f"{level['f1']:.3f} ({low:.2f} to {high:.2f})"


def _class(entry: dict[str, Any]) -> str:
    before, now = entry["f1_before"], _figure(entry["f1_now"])
    if not before:
        return f"{entry['class']} (F1 {now} on {entry['support']:,} labels)"
    return f"{entry['class']} (F1 {_figure(before)} to {now})"


def _levels(before: dict[str, Any], now: dict[str, Any]) -> str:
    if before["f1"] is None:
        return f"F1 is {_with_interval(now)} over {now['n']:,} labels"
    was, level = _with_interval(before), f"{_with_interval(now)} over {now['n']:,} labels"
    fell = now["f1"] < before["f1"]
    text = f"F1 went from {was} to {level}" if fell else f"F1 is {level}, against {was} before"
    # Macro F1 says little until every class has had some labels.
    if now["interval"][1] - now["interval"][0] > _VAGUE_INTERVAL and now["micro_f1"] != now["f1"]:
        text += f", and micro F1 from {_figure(before['micro_f1'])} to {_figure(now['micro_f1'])}"
    return text


def fallen_class(explanation: Explanation) -> str | None:
    """A sentence for the class that fell, when the headline hardly shows it."""
    before, now = explanation["before"]["f1"], explanation["now"]["f1"]
    if before is None or now is None or now < before - _PLAIN_FALL:
        return None
    for entry in explanation["classes"]:
        if (
            entry["f1_before"]
            and entry["f1_now"] is not None
            and entry["f1_now"] < entry["f1_before"]
        ):
            fall = f"from {_figure(entry['f1_before'])} to {_figure(entry['f1_now'])}"
            return f"F1 of class {entry['class']} fell {fall}"
    return None


def unanswered(explanation: Explanation) -> str | None:
    if not (shares := explanation.get("unanswered")):
        return None
    now, before = shares["share_now"], shares["share_before"]
    return f"It gave no answer for {now:.0%} of labels, against {before:.0%} before"


def narrate(explanation: Explanation) -> str:
    if explanation["now"]["f1"] is None:
        # A binary model with no positives on either side can still be wrong, with a third answer.
        classes = ", ".join(map(_class, explanation["classes"][:_NAMED]))
        return f"The headline F1 is undefined. Classes: {classes}." if classes else ""
    sentences = [_levels(explanation["before"], explanation["now"])]
    if first := fallen_class(explanation):
        sentences = [first, f"The headline {sentences[0]}"]
    if (figure := explanation.get("floor", {}).get("figure")) in ("precision", "recall"):
        sentences.insert(0, f"It is {_figure(explanation['now'][figure])}")
    cause, unserved = explanation["cause"], explanation["unserved_share"]
    before, now = explanation["before"]["f1"], explanation["now"]["f1"]
    if (ood := explanation.get("ood")) and (ood["inside_held"] or not explanation["segment_shift"]):
        moved = f"went from {ood['share_before']:.0%} to {ood['share_now']:.0%} of labels"
        inside = (
            f"{_figure(ood['inside_f1_now'])}, against {_figure(ood['inside_f1_before'])} before"
        )
        verdict = f": {CAUSES[cause]}" if cause else ""
        sentences.append(f"Out-of-distribution traffic {moved}{verdict}")
        sentences.append(f"F1 inside {'held at' if ood['inside_held'] else 'is'} {inside}")
    elif shift := explanation.get("segment_shift"):
        moved = f"went from {shift['share_before']:.0%} to {shift['share_now']:.0%} of labels"
        name = slice_name(shift["segment"], shift["segment_value"])
        sentences.append(f"{name} {moved}: {CAUSES[cause]}")
    elif cause == "model" and now >= before:
        sentences.append("Some classes got worse")
    elif cause and unserved > MOSTLY:
        where = "are in classes that the baseline never got right"
        sentences.append(f"{unserved:.0%} of the extra misses {where}: {CAUSES[cause]}")
    elif cause:
        reweighted = _figure(explanation["reweighted_f1"])
        sentences.append(f"At the baseline's class mix it is {reweighted}: {CAUSES[cause]}")
    sentences += filter(None, [unanswered(explanation)])
    lists = {
        "New version": explanation["new_versions"],
        "More than one version fell": explanation.get("fallen_versions", []),
        "Segments": [
            f"{slice_name(s['segment'], s['segment_value'])} ({s['share_of_loss']:.0%} of the loss)"
            for s in explanation["segments"]
        ],
        "Classes": list(map(_class, explanation["classes"])),
        "Confusions" if explanation["whole_model"] else "Confusions in the whole model": [
            f"{c['truth']} taken for {c['predicted']} "
            f"({c['count']:,}, usually {c['expected']:,.0f})"
            for c in explanation["confusions"]
        ],
    }
    sentences += [f"{title}: {', '.join(own[:_NAMED])}" for title, own in lists.items() if own]
    return ". ".join(sentences) + "."
