"""Reads rows from the pages of a file that SQLite itself gives up on (sqlite.org/fileformat2.html).

SQLite reaches a row through the file's header and a tree of pages, so one bad sector can hide every row.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PAGE_BYTES = 4096
_TABLE_LEAF = 13


def recover_rows(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the rowid and the value of whatever looks like a row of one blob. The caller checks them."""
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        usable = PAGE_BYTES - int.from_bytes(file.read(21)[20:])
        most, least = usable - 35, (usable - 12) * 32 // 255 - 23

        def page(number: int) -> bytes:
            file.seek(max(number - 1, 0) * PAGE_BYTES)
            return file.read(usable)

        # Free pages still hold rows that were deleted or replaced, each with a good checksum.
        free: set[int] = set()
        trunk = int.from_bytes(page(1)[32:36])
        while trunk and trunk not in free and (listing := page(trunk))[:1] == b"\0":
            leaves = listing[8 : 8 + 4 * int.from_bytes(listing[4:8])]
            free |= {trunk, *(int.from_bytes(leaves[at : at + 4]) for at in range(0, len(leaves), 4))}
            trunk = int.from_bytes(listing[:4])

        for leaf in (page(at) for at in range(2, file_bytes // PAGE_BYTES + 2) if at not in free):
            cells = int.from_bytes(leaf[3:5]) if leaf and leaf[0] == _TABLE_LEAF else 0
            for pointer in range(8, 8 + 2 * cells, 2):
                with suppress(IndexError):
                    size, at = _varint(leaf, int.from_bytes(leaf[pointer : pointer + 2]))
                    rowid, at = _varint(leaf, at)
                    # The start of a long row is here, and the rest is in a chain of pages.
                    here = size if size <= most else least + (size - least) % (usable - 4)
                    end = at + (here if here <= most else least)
                    row, link = bytearray(leaf[at:end]), leaf[end : end + 4]
                    while len(row) < size < file_bytes and any(link):
                        link = (more := page(int.from_bytes(link)))[:4]
                        row += more[4:]
                    yield rowid, bytes(row[row[0] : size])


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | data[at] & 127
        if data[at] < 128:
            return value, at + 1
    return value << 8 | data[start + 8], start + 9
