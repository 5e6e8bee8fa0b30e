"""A first pass over a baseline file, for the embeddings that the second measures its rows by."""

from collections import defaultdict
from collections.abc import Sequence

from monitor.events.decoder import Decoder
from monitor.events.embeddings import vectors_by_model
from monitor.events.neighbors import FEWEST_ROWS, Collection, Neighbors
from monitor.files.log import open_logs
from monitor.settings import Settings
from monitor.tasks import Tasks


def read_neighbors(paths: Sequence[str], settings: Settings) -> dict[str, Neighbors]:
    """By model, for those that have enough. `settings.defaults` are those of the file's model."""
    found: dict[str, Collection] = defaultdict(Collection)
    tasks = Tasks(settings)
    for log in open_logs(paths, settings):
        decoder = Decoder(log.source, settings, tasks.__getitem__)
        for batch in log.batches() if log.source.fields.embedding else ():
            decoded = decoder.decode(batch, None)
            decoded.finish()
            for model, _, vectors in vectors_by_model(decoded.events):
                found[model].add(vectors)
    ood = settings.defaults.ood
    quantile, threshold = (ood.quantile, ood.threshold) if ood else (None, None)
    if any(fields.ood_score for fields in settings.every_fields):
        # The threshold is then of that score, and is no distance.
        threshold = None
    return {
        model: Neighbors.of(vectors, quantile, threshold)
        for model, collection in found.items()
        if len(vectors := collection.vectors()) >= FEWEST_ROWS
    }
