"""What the traffic that is out of distribution is: a few groups of it, by k-means on the sketches.

Some healthy events are always marked as out, as some of the baseline file's are. The file's are
therefore grouped along with them, and a group is left out unless it has clearly grown. Healthy
events are also the nearest of those that are out, so a group's typical members are those that are
near its center and far from the baseline.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from monitor.alerts.explanation import TrafficGroup
from monitor.alerts.sampled import f1_of
from monitor.arrays import Floats, Ints, Singles
from monitor.counts.rows import ID, PREDICTION, Rows, Stratum
from monitor.counts.sample import Sample, mixed, stands_for
from monitor.events.neighbors import SKETCH_BYTES
from monitor.tasks.base import Task

_MOST_GROUPS, _ROWS_A_GROUP, _ROUNDS, _STARTS = 6, 15, 8, 3
_SCALE = np.float32(2 / math.sqrt(8 * SKETCH_BYTES))
_GROWN = 2
_FEWEST_LABELS, _ANSWERS, _MEMBERS = 10, 3, 5


def groups_since(
    rows: Rows, start: float, growth: float, file: Sample, task: Task
) -> tuple[TrafficGroup, ...]:
    """The largest first. `rows` is a whole thinned table.

    `growth` is how many times the file's share of the traffic has been out since then.
    """
    out, usual = _out(rows), _out(file.rows())
    if len(out := out.where(out.time >= start)) < _ROWS_A_GROUP:
        return ()
    # The file's rows get the weight that they would have if they were among these.
    usual = replace(
        usual, weight=usual.weight * out.weight.sum() / growth / max(usual.weight.sum(), 1)
    )
    count = min(_MOST_GROUPS, len(out) // _ROWS_A_GROUP)
    cosines, of_usual = np.split(_k_means(Rows.concat([out, usual]), count), [len(out)])
    members = cosines.argmax(axis=1)
    shares = _shares(members, out, count)
    usual_shares = _shares(of_usual.argmax(axis=1), usual, count)
    is_new = shares * growth > _GROWN * usual_shares
    is_paired = rows.is_labeled & np.isin(rows.keys, out.keys) & (rows.keys != 0)
    labeled, kept_for = rows.where(is_paired), stands_for(rows)[is_paired]
    groups = []
    for number in np.flatnonzero(is_new).tolist():
        group = out.where(members == number)
        pairs = _pairs_of(group, labeled, kept_for)
        groups.append(
            TrafficGroup(
                share=float(shares[number]),
                predictions=_answers(group),
                f1=f1_of(pairs, task, micro=True) if len(pairs) >= _FEWEST_LABELS else None,
                n=len(group),
                labels=len(pairs),
                examples=_typical(group, cosines[members == number, number]),
            )
        )
    return tuple(sorted(groups, key=lambda group: -group.share))


def _out(rows: Rows) -> Rows:
    return replace(rows, weight=stands_for(rows)).where(rows.strata == Stratum.OUT)


def _points(rows: Rows) -> Singles:
    """Of length 1."""
    return (np.unpackbits(rows.sketches, axis=1) - np.float32(0.5)) * _SCALE


def _shares(members: Ints, rows: Rows, count: int) -> Floats:
    return np.asarray(np.bincount(members, rows.weight, count) / (rows.weight.sum() or 1))


def _k_means(rows: Rows, count: int) -> Singles:
    """Each row's cosine to each center. A few starts are run side by side, and the best is kept."""
    points, weights = _points(rows), rows.weight.astype(np.float32)
    # By hash, so that the same rows always give the same groups.
    centers = points[np.resize(mixed(rows.keys).argsort(kind="stable"), _STARTS * count)]
    for _ in range(_ROUNDS):
        cosines = (centers @ points.T).reshape(_STARTS, count, -1)
        is_member = cosines.argmax(axis=1)[:, None] == np.arange(count)[:, None]
        centers = (is_member.reshape(len(centers), -1) * weights) @ points
        centers /= np.maximum(np.linalg.norm(centers, axis=1, keepdims=True), 1e-9)
    return np.asarray(cosines[(cosines.max(axis=1) @ weights).argmax()].T)


def _pairs_of(group: Rows, labeled: Rows, kept_for: Floats) -> Rows:
    """A prediction and its pair have one level, so both are kept as often as the rarer is."""
    by_key = dict(zip(group.keys.tolist(), group.weight.tolist(), strict=True))
    places = np.flatnonzero(np.isin(labeled.keys, group.keys))
    pairs = labeled[places]
    both = np.maximum(kept_for[places], [by_key[key] for key in pairs.keys.tolist()])
    return replace(pairs, weight=both * pairs.weight)


def _answers(group: Rows) -> dict[str, float]:
    """The commonest classes, each with the share of the group that it is predicted for."""
    shares, found = group.weight / group.weight.sum(), Counter[str]()
    for code, share in zip(group.codes[:, PREDICTION].tolist(), shares.tolist(), strict=True):
        found.update(dict.fromkeys(group.names[code][1:], share))
    rounded = ((name, round(share, 6)) for name, share in found.items())
    return dict(sorted(rounded, key=lambda item: (-item[1], item[0]))[:_ANSWERS])


def _typical(group: Rows, closeness: Singles) -> tuple[str, ...]:
    ranks = sum(figure.argsort().argsort() for figure in (closeness, group.distance))
    names = (group.names[code] for code in group.codes[np.argsort(-ranks, kind="stable"), ID])
    return tuple(dict.fromkeys(name[0] for name in names if name))[:_MEMBERS]
