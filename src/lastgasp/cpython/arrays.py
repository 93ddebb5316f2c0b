"""The shape and element type of numpy arrays, from the fields that numpy's ABI fixes."""

from lastgasp.cpython.damage import Corrupt
from lastgasp.cpython.heap import Heap

NDARRAY = "numpy.ndarray"

_MAX_DIMENSIONS = 64
_NUMBERS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_OTHERS = {"b": "bool", "O": "object", "M": "datetime64", "m": "timedelta64", "V": "void"}
_STRINGS = {"S": 1, "U": 4}
_BUILT_IN_TYPES = 24


def shape(heap: Heap, array: int) -> list[int]:
    rank = heap.field(array, 1) & 0xFFFFFFFF
    if rank > _MAX_DIMENSIONS:
        raise Corrupt
    return [heap.size_at(heap.field(array, 2) + 8 * axis) for axis in range(rank)]


def dtype(heap: Heap, array: int) -> str:
    descriptor = heap.field(array, 5)
    heap.expect(descriptor, "numpy.dtype")
    fields = descriptor + heap.layout.object_size
    kind, _, order = heap.memory.read(fields + 8, 3).decode("latin-1")
    if heap.memory.unsigned(fields + 12, 4) >= _BUILT_IN_TYPES:
        return heap.type_at(heap.field(descriptor)).name.rpartition(".")[2]
    if kind in _OTHERS:
        return _OTHERS[kind]
    # numpy 1 has the item size and a nonzero alignment where numpy 2 has flags that fit 32 bits.
    is_numpy1 = heap.memory.unsigned(fields + 20, 4)
    size = heap.memory.unsigned(fields + (16 if is_numpy1 else 24), 4)
    if kind in _STRINGS:
        return f"{kind}{size // _STRINGS[kind]}"
    if kind not in _NUMBERS:
        raise Corrupt
    return f">{kind}{size}" if order == ">" else f"{_NUMBERS[kind]}{8 * size}"
