"""Dataclasses and arrays as bytes. Loading builds only declared types, and runs no code.

Encoding has two steps, so that ingestion waits only for the first. `capture` writes the structure
as MessagePack with a mark in each array's place, and sets the arrays aside. `packed` compresses
them. A capture shares nothing that can change: it copies every array but those of `Frozen`.
A field that is missing is refused just as an unknown one is, so state is never lost in silence.

The bytes are the MessagePack list `[structure, blocks]`. `structure` is one MessagePack value,
compressed with zstd, whose marks are the empty extensions of `_MARKS`. `blocks` has a list of
blocks for each of those types, with the arrays in the order of their marks. A block is `[shapes,
data]`, where `data` is its arrays end to end, little-endian and compressed with zstd. Each 64-bit
integer is stored as its difference from the one before it in the block. A large time bucket is an
array of bytes that has this same form.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar, get_origin

import msgspec
import numpy as np
import numpy.typing as npt
import zstandard

T = TypeVar("T")
Array = npt.NDArray[Any]
_INTEGERS, _BLOCK_NUMBERS = np.dtype("<i8"), 1 << 17
_MARKS = {
    _INTEGERS: msgspec.msgpack.Ext(1, b""),
    np.dtype("<f8"): msgspec.msgpack.Ext(2, b""),
    np.dtype("|b1"): msgspec.msgpack.Ext(3, b""),
    np.dtype("<f4"): msgspec.msgpack.Ext(4, b""),
    np.dtype("|u1"): msgspec.msgpack.Ext(5, b""),
    np.dtype("<i4"): msgspec.msgpack.Ext(6, b""),
}


class Frozen:
    """Arrays that never change, in the slots of a class. They are stored without a copy."""

    __slots__: tuple[str, ...] = ()

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in type(self).__slots__}

    @classmethod
    def from_plain(cls, plain: dict[str, Array]) -> Self:
        if plain.keys() != set(cls.__slots__):
            raise ValueError(f"expected {', '.join(cls.__slots__)}")
        return cls(**plain)


class _Block(NamedTuple):
    """Arrays of one type, end to end. Integers are stored as differences, which are small."""

    shapes: list[tuple[int, ...]]
    compressed: bytes


class Capture(NamedTuple):
    structure: bytes
    arrays: dict[np.dtype[Any], deque[Array]]
    """By type, in the order of their marks."""

    def packed(self) -> bytes:
        """Any thread may call it, once: it lets go of the arrays as it packs them."""
        blocks = [list(map(_block, _in_blocks(of_type))) for of_type in self.arrays.values()]
        return msgspec.msgpack.encode((zstandard.compress(self.structure, 1), blocks))


def capture(value: object) -> Capture:
    arrays: dict[np.dtype[Any], deque[Array]] = {dtype: deque() for dtype in _MARKS}

    def mark(array: Array) -> msgspec.msgpack.Ext:
        arrays[array.dtype].append(array)
        return _MARKS[array.dtype]

    def set_aside(array: Any) -> Any:
        if isinstance(array, Frozen):
            return {name: mark(part) for name, part in array.arrays().items()}
        if type(array) is np.ndarray and array.dtype in arrays:
            return mark(array.copy())
        if isinstance(array, np.generic):
            return array.item()
        raise TypeError(f"cannot store {type(array).__name__}")

    return Capture(msgspec.msgpack.encode(value, enc_hook=set_aside), arrays)


def encode(value: object) -> bytes:
    return capture(value).packed()


def decode(data: bytes | memoryview, kind: type[T], *, is_strict: bool = True) -> T:
    """Raises ValueError, LookupError or msgspec's errors. Being strict is slow on many names."""
    structure, blocks = msgspec.msgpack.decode(data, type=tuple[bytes, list[list[_Block]]])
    arrays = {
        mark.code: chain.from_iterable(map(_unpacked, packed, [dtype] * len(packed)))
        for (dtype, mark), packed in zip(_MARKS.items(), blocks, strict=False)
    }

    def next_array(code: int, _: memoryview) -> Array:
        if (array := next(arrays[code], None)) is None:
            raise ValueError("an array is missing")
        return array

    try:
        structure = zstandard.decompress(structure)
        plain = msgspec.msgpack.decode(structure, ext_hook=next_array)
        return restored(plain, kind) if is_strict else converted(plain, kind)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error


def restored(plain: Any, kind: type[T]) -> T:
    """From plain data that has exactly the fields of that type."""
    value = converted(plain, kind)
    _check_fields(plain, value)
    return value


def converted(plain: Any, kind: type[T]) -> T:
    """For migrations, which may leave in a field that is no longer stored."""
    return msgspec.convert(plain, kind, dec_hook=_from_plain, builtin_types=[bytes])


def _from_plain(kind: Any, plain: Any) -> Any:
    kind = get_origin(kind) or kind
    return plain if kind is np.ndarray or isinstance(plain, kind) else kind.from_plain(plain)


def _check_fields(plain: Any, value: Any) -> None:
    pairs: Iterable[tuple[Any, Any]] = ()
    if plain is value:
        return
    if is_dataclass(value) or isinstance(value, msgspec.Struct):
        if is_dataclass(value):
            names = {declared.name: declared.name for declared in fields(value)}
        else:
            names = dict(zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True))
        if odd := plain.keys() ^ names.keys():
            raise ValueError(f"`{min(odd)}` is {'unknown' if min(odd) in plain else 'missing'}")
        pairs = ((plain[key], getattr(value, name)) for key, name in names.items())
    elif isinstance(value, dict):
        pairs = zip(plain.values(), value.values(), strict=True)
    elif isinstance(value, list | tuple):
        pairs = zip(plain, value, strict=True)
    for plain_part, part in pairs:
        _check_fields(plain_part, part)


def _in_blocks(arrays: deque[Array]) -> Iterator[list[Array]]:
    block, size = [], 0
    while arrays:
        block.append(array := arrays.popleft())
        if (size := size + array.size) >= _BLOCK_NUMBERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _block(arrays: list[Array]) -> _Block:
    numbers = np.concatenate(arrays, axis=None)
    if numbers.dtype == _INTEGERS:
        numbers = np.diff(numbers, prepend=0)
    # A copy, since the result keeps all the room that the worst case would have needed.
    compressed = bytes(memoryview(zstandard.compress(numbers.data, 1)))
    return _Block([array.shape for array in arrays], compressed)


def _unpacked(block: _Block, dtype: np.dtype[Any]) -> Iterator[Array]:
    numbers, start = np.frombuffer(zstandard.decompress(block.compressed), dtype), 0
    if dtype == _INTEGERS:
        numbers = numbers.cumsum()
    for shape in block.shapes:
        end = start + math.prod(shape)
        yield numbers[start:end].reshape(shape).copy()
        start = end
