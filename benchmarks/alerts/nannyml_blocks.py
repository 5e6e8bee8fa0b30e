"""NannyML's CBPE on each block of a file that `numpy.savez` wrote.

It runs in the peer's own environment. Each line that it prints has one block's two estimates: with
one fit on the first events, as its manual shows, and with a new fit on the latest labels.
"""

import os
import sys

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas as pd

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    metric, (first, block, latest) = str(given["metric"]), given["sizes"]
    events = pd.DataFrame({key: given[key] for key in ("label", "prediction", "score")})

    def fitted(reference: pd.DataFrame) -> nannyml.CBPE:
        columns = {"y_true": "label", "y_pred": "prediction", "y_pred_proba": "score"}
        estimator = nannyml.CBPE(
            [metric], **columns, problem_type="classification_binary", chunk_size=int(block)
        )
        return estimator.fit(reference.reset_index(drop=True))

    once = fitted(events[:first])
    for start in given["starts"]:
        unlabeled = events[start : start + block].drop(columns="label").reset_index(drop=True)
        for estimator in (once, fitted(events[start - latest : start])):
            found = estimator.estimate(unlabeled).filter(period="analysis").to_df()
            print(found[metric, "value"].iloc[0], end=" ")
        print()
