"""Noticing a truncated NetCDF 3 file, whose lost end the library would read as zeros."""

from math import prod
from pathlib import Path
from typing import BinaryIO

from tcdetect.errors import InputError

_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}
# The widths of counts and of offsets in the classic, 64-bit offset and 64-bit data formats.
_WIDTHS = {b"CDF\x01": (4, 4), b"CDF\x02": (4, 8), b"CDF\x05": (8, 8)}


def check_complete(path: Path) -> None:
    """Refuse a NetCDF 3 file that is shorter than its header says. Other files pass."""
    with path.open("rb") as file:
        widths = _WIDTHS.get(file.read(4))
        declared = _Header(file, *widths).declared_bytes() if widths else 0
    if (size := path.stat().st_size) < declared:
        raise InputError(
            f"{path.name} is truncated: it has {size:,} bytes, and its header describes {declared:,}. "
            "Copy or download it again."
        )


def _padded(size: int) -> int:
    return size + -size % 4


class _Header:
    def __init__(self, file: BinaryIO, count_width: int, offset_width: int) -> None:
        self._file, self._count_width, self._offset_width = file, count_width, offset_width

    def declared_bytes(self) -> int:
        records = self._number()
        lengths = [self._dimension() for _ in self._list()]
        self._skip_attributes()
        variables = [self._variable(lengths) for _ in self._list()]
        slabs = [size for _, size, grows in variables if grows]
        record = slabs[0] if len(slabs) == 1 else sum(map(_padded, slabs))
        ends = (begin + size + grows * (records - 1) * record for begin, size, grows in variables)
        return max(ends, default=0)

    def _number(self, width: int | None = None) -> int:
        width = width or self._count_width
        if len(raw := self._file.read(width)) < width:
            raise EOFError("it ends inside its header")
        return int.from_bytes(raw, "big")

    def _list(self) -> range:
        self._number(4)
        return range(self._number())

    def _skip_values(self, item_bytes: int = 1) -> None:
        self._file.seek(_padded(self._number() * item_bytes), 1)

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip_values()
            self._skip_values(_TYPE_BYTES[self._number(4)])

    def _dimension(self) -> int:
        self._skip_values()
        return self._number()

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Its offset, its bytes (in one record, if it has records) and whether it has records."""
        self._skip_values()
        shape = [lengths[self._number()] for _ in range(self._number())]
        self._skip_attributes()
        size = _TYPE_BYTES[self._number(4)] * prod(filter(None, shape))
        self._number()
        return self._number(self._offset_width), size, 0 in shape
