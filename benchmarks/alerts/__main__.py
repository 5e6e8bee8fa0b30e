"""Prints a Markdown table of targets and measurements. Exits 1 if a target is missed."""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterator

from benchmarks.alerts import (
    contest,
    coverage,
    drops,
    embeddings,
    estimate,
    features,
    floors,
    given,
    healthy,
    judges,
    late,
    lives,
    logs,
    pockets,
    rollouts,
    sample_cost,
    sampling,
    shares,
    slices,
    streams,
    traffic,
    trust,
    year,
)
from benchmarks.alerts.playback import DATA
from benchmarks.alerts.results import Result

Scenario = Callable[[], Iterator[Result]]
SIMULATED: dict[str, Scenario] = {
    "fleet": contest.fleet,
    "stress": healthy.stress,
    "many-classes": healthy.many_classes,
    "late-labels": healthy.late_labels,
    "late": late.late,
    "judges": judges.judges,
    "rhythms": healthy.rhythms,
    "delays": drops.delays,
    "early": drops.early,
    "recovery": drops.recovery,
    "binary": drops.binary,
    "decay": trust.decay,
    "blind": trust.blind,
    "gains": lives.gains,
    "dips": lives.dips,
    "weak-segments": lives.weak_segments,
    "mixes": lives.mixes,
    "floors": floors.on_the_floor,
    "macro-floor": floors.macro,
    "drift": traffic.drift,
    "shares": shares.shares,
    "test-set": given.worse_than_tested,
    "sampling": sampling.sampling,
    "class-mix": traffic.class_mix,
    "new-classes": traffic.new_classes,
    "segments": slices.segments,
    "versions": slices.versions,
    "rollouts": rollouts.rollouts,
    "fairness": slices.fairness,
    "coverage": coverage.coverage,
    "sample-cost": sample_cost.without_embeddings,
}
REAL: dict[str, Scenario] = {
    "logs": logs.as_they_are,
    "starts": logs.starts,
    "shuffles": logs.shuffles,
    "injection": logs.injection,
    "real-rhythms": streams.rhythms,
    "redrawn-rhythms": streams.redrawn,
    "real-changes": streams.changes,
    "real-drops": streams.drops,
    "estimate": estimate.estimate,
    "estimate-peer": estimate.beside_cbpe,
    "year": year.year,
    "test-set-rhythms": given.rhythms,
    "features": features.broken_features,
    "embeddings": embeddings.embeddings,
    "embedding-peers": embeddings.beside_peers,
    "pockets": pockets.pockets,
    "embedding-cost": sample_cost.with_embeddings,
}
_VERDICTS = {True: "met", False: "**missed**", None: ""}


def main() -> int:
    scenarios = SIMULATED | REAL
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(scenarios))
    names = parser.parse_args().names or list(scenarios)
    if unknown := [name for name in names if name not in scenarios]:
        parser.error(f"no scenario {unknown[0]!r}; there are {', '.join(scenarios)}")
    print("| Scenario | Check | Target | Measured | |\n|---|---|---|---|---|")
    logging.disable(logging.WARNING)
    missed = 0
    for name in names:
        if name in REAL and not DATA.is_dir():
            print(f"| {name} | skipped: the real logs are not in ../shared/data | | | |")
            continue
        began = time.process_time()
        for check, measured, target, met in scenarios[name]():
            print(f"| {name} | {check} | {target} | {measured} | {_VERDICTS[met]} |", flush=True)
            missed += met is False
        print(f"{name}: {time.process_time() - began:.0f} CPU seconds", file=sys.stderr)
    print(f"Targets missed: {missed}", file=sys.stderr)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
