"""Where each sound GRIB field lies in a file. ecCodes would skip other bytes in silence, or stop at them."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_START = re.compile(rb"GRIB(?=...([\x01\x02]))", re.DOTALL)
_END = b"7777"
_SEARCH_BYTES = 2**16
# Which sections may follow each one in GRIB 2. After the data, a further field may begin.
_NEXT_SECTIONS = {0: (1,), 1: (2, 3), 2: (3,), 3: (4,), 4: (5,), 5: (6,), 6: (7,), 7: (2, 3, 4)}
_BITMAP, _DATA, _SAME_BITMAP = 6, 7, 254
# ECMWF counts long GRIB 1 messages in units of this, and pads messages to a multiple of it.
_WORD = 120
_LONG_FLAG = 0x800000
_LONGEST_PADDING = 4096
_LONGEST_BULLETIN_HEADER = 512
# A WMO abbreviated heading, or the NWS's line that gives a bulletin's length.
_BULLETIN = re.compile(rb"[A-Z]{4}\d\d [A-Z]{4} \d{6}|\*{4}\d{10}\*{4}")
_BLANKS = b"\0\x01\x03\r\n "
_FORTRAN_MARKERS = (4, 8)


class Frame(NamedTuple):
    """A message's bytes, and the parts of them that make each of its fields."""

    span: range
    fields: list[tuple[range, ...]]


def find_frames(file: BinaryIO) -> Iterator[Frame]:
    """The messages whose sections add up to their stated length and which end as they must."""
    position, size = 0, os.fstat(file.fileno()).st_size
    while position < size:
        for match in _START.finditer(_read(file, position, _SEARCH_BYTES)):
            parse = _first_edition if match[1][0] == 1 else _second_edition
            frame = parse(file, position + match.start(), size)
            if frame and _read(file, frame.span.stop - len(_END), len(_END)) == _END:
                yield frame
                position = frame.span.stop
                break
        else:
            # A message's first eight bytes may straddle two reads.
            position += _SEARCH_BYTES - 8


def read_field(file: BinaryIO, parts: tuple[range, ...]) -> bytes:
    """One field, as a message of its own."""
    if len(parts) == 1:
        return _read(file, parts[0].start, len(parts[0]))
    indicator, *sections = (_read(file, part.start, len(part)) for part in parts)
    length = sum(map(len, parts)) + len(_END)
    return b"".join([indicator[:8], length.to_bytes(8), *sections, _END])


def stray_bytes(file: BinaryIO, sound: list[range]) -> list[range]:
    """What lies outside the `sound` messages, but for padding and bulletin headers."""
    starts = [0, *(span.stop for span in sound)]
    stops = [*(span.start for span in sound), os.fstat(file.fileno()).st_size]
    # Zeros as long as a message may have been one.
    most_padding = max(_WORD, min([_LONGEST_PADDING, *(len(span) - 1 for span in sound)]))

    def is_harmless(gap: range) -> bool:
        if len(gap) > _LONGEST_PADDING or b"GRIB" in (text := _read(file, gap.start, len(gap))):
            return False
        if not text.strip(_BLANKS):
            return len(gap) <= most_padding
        is_bulletin = len(gap) <= _LONGEST_BULLETIN_HEADER and _BULLETIN.search(text)
        return bool(is_bulletin) or len(gap) in _FORTRAN_MARKERS

    return [gap for gap in map(range, starts, stops) if gap and not is_harmless(gap)]


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    return os.pread(file.fileno(), count, start)


def _number(file: BinaryIO, start: int, width: int) -> int:
    return int.from_bytes(_read(file, start, width))


def _first_edition(file: BinaryIO, start: int, size: int) -> Frame | None:
    length, position = _number(file, start + 4, 3), start + 8
    flags = _number(file, position + 7, 1)
    # The product's section, then the grid's and the bitmap if it announces them.
    for _ in range(1 + (flags >> 6).bit_count()):
        if not (section := _number(file, position, 3)):
            return None
        position += section
    data = _number(file, position, 3)
    if length & _LONG_FLAG and data < _WORD:
        length = (length - _LONG_FLAG) * _WORD - data + len(_END)
    elif not 0 <= start + length - len(_END) - position - data < _WORD:
        return None
    span = range(start, start + length)
    return Frame(span, [(span,)]) if position < span.stop <= size else None


def _second_edition(file: BinaryIO, start: int, size: int) -> Frame | None:
    stop = start + _number(file, start + 8, 8)
    if stop > size:
        return None
    sections, fields = {0: range(start, start + 16)}, []
    number, position, bitmap = 0, start + 16, None
    while position < stop - len(_END):
        head = _read(file, position, 6).ljust(6, b"\0")
        length = int.from_bytes(head[:4])
        if length < 5 or head[4] not in _NEXT_SECTIONS[number]:
            return None
        number = head[4]
        sections[number] = range(position, position + length)
        position += length
        if number == _BITMAP and head[5] == 0:
            bitmap = sections[number]
        elif number == _BITMAP and head[5] == _SAME_BITMAP and bitmap:
            sections[number] = bitmap
        elif number == _DATA:
            fields.append(tuple(sections[key] for key in sorted(sections)))
    if number != _DATA or position != stop - len(_END):
        return None
    span = range(start, stop)
    return Frame(span, fields if len(fields) > 1 else [(span,)])
