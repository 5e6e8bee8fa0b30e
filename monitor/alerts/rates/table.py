"""State as columns, with a stable id for each thing that has some.

An id is a place in every column of its table, and stays the same until it is freed, unless the
table says otherwise. Id 0 is never given out, so it can stand for none, and holds the defaults.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from monitor.arrays import Bools, Ints, no_ints

NONE = 0


def column(default: Any, *shape: int, is_identity: bool = False) -> Any:
    """It has the type of its default. An identity says what the thing is, and outlives `clear`."""
    metadata = {"default": default, "is_identity": is_identity}
    return field(default_factory=lambda: np.full((1, *shape), default), metadata=metadata)


@dataclass
class Table:
    free_ids: Ints = field(default_factory=no_ints)

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[1].name))

    def allocate(self, count: int) -> Ints:
        """Columns may be replaced, here and in `free`, so none may be held across either call."""
        if count > len(self.free_ids):
            size = len(self)
            added = max(count - len(self.free_ids), size // 4)
            for declared in fields(self)[1:]:
                old = getattr(self, declared.name)
                new = np.full((added, *old.shape[1:]), declared.metadata["default"])
                setattr(self, declared.name, np.concatenate([old, new]))
            self.free_ids = np.concatenate([self.free_ids, np.arange(size, size + added)])
        ids, self.free_ids = self.free_ids[:count].copy(), self.free_ids[count:]
        return ids

    def clear(self, ids: Ints) -> None:
        """Forgets what was learned of them."""
        for declared in fields(self)[1:]:
            if not declared.metadata["is_identity"]:
                getattr(self, declared.name)[ids] = declared.metadata["default"]

    def free(self, ids: Ints) -> None:
        if not len(ids):
            return
        for declared in fields(self)[1:]:
            getattr(self, declared.name)[ids] = declared.metadata["default"]
        # The lowest are given out first, so that the columns can shrink after a flood.
        self.free_ids = np.sort(np.concatenate([ids, self.free_ids]), kind="stable")
        if 2 * len(self.free_ids) > len(self):
            kept = self._kept_on_shrinking(np.flatnonzero(~self.mask(self.free_ids)))
            self.free_ids = np.flatnonzero(self.mask(self.free_ids)[kept])
            for declared in fields(self)[1:]:
                setattr(self, declared.name, getattr(self, declared.name)[kept])

    def _kept_on_shrinking(self, used: Ints) -> Ints:
        return np.arange(used[-1] + 1)

    def mask(self, ids: Ints) -> Bools:
        """By id, whether it is one of these."""
        is_chosen = np.zeros(len(self), np.bool_)
        is_chosen[ids] = True
        return is_chosen


@dataclass
class Index:
    """The id of each key."""

    keys: Ints = field(default_factory=no_ints)
    """In order."""
    ids: Ints = field(default_factory=no_ints)

    def find(self, keys: Ints) -> Ints:
        """`NONE` for those that it lacks."""
        if not len(self.keys):
            return np.zeros_like(keys)
        places = self.keys.searchsorted(keys)
        is_known = self.keys.take(places, mode="clip") == keys
        return np.where(is_known, self.ids.take(places, mode="clip"), NONE)

    def find_or_add(self, keys: Ints, add: Callable[[Ints, Ints], Ints]) -> Ints:
        """`add` is given the new keys and where each first occurs, and returns their ids."""
        ids = self.find(keys)
        if len(unknown := (ids == NONE).nonzero()[0]):
            new, firsts, places = np.unique(keys[unknown], return_index=True, return_inverse=True)
            new_ids = add(new, unknown[firsts])
            every_key = np.concatenate([self.keys, new])
            order = every_key.argsort(kind="stable")
            self.keys, self.ids = every_key[order], np.concatenate([self.ids, new_ids])[order]
            ids[unknown] = new_ids[places]
        return ids

    def where(self, keep: Bools) -> "Index":
        return Index(self.keys[keep], self.ids[keep])
