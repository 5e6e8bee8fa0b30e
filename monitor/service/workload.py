"""Whether a request is within `limits.request_cells`, found without counting it.

Any thread may ask, since nothing here touches the pipeline.
"""

from collections.abc import Callable, Sequence

from monitor.events.batch import Message
from monitor.files.body import split_body
from monitor.pipeline import Aggregator
from monitor.service.live import in_batches
from monitor.settings import Settings, Source
from monitor.settings.sources import HTTP
from monitor.storage.journal import Posted
from monitor.tasks import Tasks
from monitor.tasks.pieces import ClassCells
from monitor.web.file_parts import IS_FILE_PART, read_part

_CELLS_OF_AN_EVENT = 5
"""Beside those of its classes. An envelope can spread two bytes into an event."""
_BySource = list[tuple[Source, Sequence[Message]]]


class Workload:
    def __init__(self, settings: Settings, source: Source | None = None) -> None:
        """`source` is how bodies are read, if that is not as the settings say."""
        self._settings, self._source = settings, source or settings.source(HTTP)
        models = settings.every_model
        self._widest = 2 + settings.limits.segments + max(len(model.crossed) for model in models)
        self._has_lists = settings.has_lists

    def excess(
        self,
        posted: Posted,
        messages: Sequence[Message] | None = None,
        segments_of: Callable[[str], int] = lambda model: 0,
    ) -> str | None:
        """Why the request is too much, if it is. It is read only as far as it takes to tell."""
        limit = self._settings.limits.request_cells
        by_source = self._by_source(posted, messages)
        if self._most_possible(len(posted.body), by_source) <= limit:
            return None
        tasks = Tasks(self._settings)
        headers = () if IS_FILE_PART in dict(posted.headers) else posted.headers
        aggregator = Aggregator(self._settings, tasks)
        cells, count = ClassCells(tasks, segments_of), 0
        for source, its_messages in by_source:
            aggregator.read_as(HTTP, source)
            for batch in in_batches(HTTP, its_messages, headers):
                events = aggregator.read(batch, posted.arrival).events
                count += len(events)
                if cells.add(events) + _CELLS_OF_AN_EVENT * count > limit:
                    return (
                        f"the events would add over limits.request_cells ({limit}) counts, one "
                        "for each of their classes in each of their segments"
                    )
        return None

    def _most_possible(self, size: int, by_source: _BySource) -> int:
        """A bound that spares most requests from being decoded twice."""
        if self._has_lists or any(source.envelope for source, _ in by_source):
            return size * (self._widest + _CELLS_OF_AN_EVENT) // 2
        count = sum(len(messages) for _, messages in by_source)
        return count * (2 * self._widest + _CELLS_OF_AN_EVENT)

    def _by_source(self, posted: Posted, messages: Sequence[Message] | None) -> _BySource:
        if IS_FILE_PART not in dict(posted.headers):
            return [(self._source, split_body(posted.body) if messages is None else messages)]
        part = read_part(posted.body)
        return [
            (part.source(number), [row.message for row in part.rows if row.source == number])
            for number in {row.source for row in part.rows}
        ]
