"""Probabilities that lie in a column or key for each class, gathered into one value."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from monitor.events.batch import MessageMetadata
from monitor.events.envelopes import Envelope
from monitor.events.envelopes.parts import Document
from monitor.events.literals import structure
from monitor.events.steps import value_in
from monitor.names import is_blank

GATHERED = "$probabilities"
_WORD = re.compile(r"[^\W\d_]+|\d+|.")


def matching(pattern: str, keys: Iterable[str]) -> dict[str, str]:
    """Each key that fits, by the class that stands in place of the pattern's `*`."""
    start, _, end = map(re.escape, pattern.partition("*"))
    fits = (re.fullmatch(f"{start}(.+){end}", key, re.IGNORECASE) for key in keys)
    found = {fit[1]: fit[0] for fit in fits if fit}
    numbered = {name: key for name, key in found.items() if name.isdecimal()}
    # `p*` means `p0` and `p1`, and not `predict` beside them.
    return numbered if start[-1:].isalpha() and len(numbered) > 1 else found


def classes_of(paths: Sequence[str]) -> list[str]:
    """The paths without the words that they all start or end with: `p_cat` is `cat`, `p0` is 0."""
    words = [_WORD.findall(path) for path in paths]
    # Each keeps a word at least, so its last is never a shared start, nor its next a shared end.
    start = _shared([name_words[:-1] for name_words in words])
    end = _shared([list(reversed(name_words[start + 1 :])) for name_words in words])
    return ["".join(name_words[start : len(name_words) - end]) for name_words in words]


def _shared(lists: list[list[str]]) -> int:
    """How many first items all the lists have in common."""
    return len(list(takewhile(lambda same: len(set(same)) == 1, zip(*lists, strict=False))))


@dataclass(frozen=True)
class SpreadProbabilities:
    """What `fields.probabilities` names when it is a list of paths or a pattern."""

    paths: list[str] | str

    @staticmethod
    def of(setting: object) -> "SpreadProbabilities | None":
        if isinstance(setting, list) or (isinstance(setting, str) and "*" in setting):
            return SpreadProbabilities(setting)
        return None

    def after(self, envelope: Envelope | None) -> Envelope:
        """An envelope that also puts each document's probabilities under `GATHERED`."""

        def unwrap(message: Document, record: MessageMetadata) -> list[Document]:
            documents = envelope(message, record) if envelope else [message]
            return [{**document, GATHERED: self._gather(document)} for document in documents]

        return unwrap

    def columns(self, keys: Iterable[str]) -> list[str]:
        return (
            self.paths if isinstance(self.paths, list) else [*matching(self.paths, keys).values()]
        )

    def holders(self, document: Document) -> list[str]:
        """The paths at which a document would have them."""
        parent = self.paths.rpartition(".")[0] if isinstance(self.paths, str) else ""
        return [*self.columns(document), parent]

    def _gather(self, document: Document) -> list[Any] | dict[str, Any] | None:
        """A list for a list of paths, so that the model's `classes` can name its places."""
        if isinstance(self.paths, list):
            found = [_number(value_in(document, path)) for path in self.paths]
            return found if any(value is not None for value in found) else None
        holder, pattern = document, self.paths
        parent, dot, last = pattern.rpartition(".")
        if dot and isinstance(inner := structure(value_in(document, parent)), dict):
            holder, pattern = inner, last
        named = {name: _number(holder[key]) for name, key in matching(pattern, holder).items()}
        # In a table of several models, each leaves the others' classes empty.
        return {name: number for name, number in named.items() if number is not None} or None


def _number(raw: Any) -> Any:
    if isinstance(raw, str):
        with suppress(ValueError):
            return None if is_blank(raw) else float(raw)
    return raw
