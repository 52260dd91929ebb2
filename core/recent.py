"""A small memory of results that are dear to compute."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Forgets the least recently used, past `size` entries."""

    def __init__(self, size: int) -> None:
        self._size, self._entries = size, OrderedDict[Hashable, T]()

    def get(self, key: Hashable) -> T | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def keep(self, key: Hashable, value: T) -> T:
        self._entries[key] = value
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)
        return value
