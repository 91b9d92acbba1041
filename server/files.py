"""Reads a package's files with their HTTP headers, and keeps the recent ones in memory."""

import zlib
from collections import OrderedDict
from dataclasses import dataclass, replace
from email.utils import formatdate
from os import fstat
from pathlib import Path

from tilecast.compression import gzipped
from tilecast.dash.package import MANIFEST, is_package
from tilecast.server.catalog import Catalog

CONTENT_TYPES = {
    ".mpd": "application/dash+xml",
    ".mp4": "video/mp4",
    ".m4s": "video/iso.segment",
    ".json": "application/json",
    ".jpg": "image/jpeg",
    ".npz": "application/octet-stream",
}
ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
ENTRY_BYTES = 1000  # the memory that a cached file takes beside its body


@dataclass(frozen=True, slots=True)
class File:
    body: bytes
    headers: dict[str, str]
    etag: str  # without its quotes
    modified_s: int
    may_change: bool
    is_compressible: bool

    def compressed(self) -> "File":
        """Other bytes need another ETag (RFC 9110, section 8.8.3.3)."""
        etag = f"{self.etag}-gzip"
        headers = self.headers | {"Content-Encoding": "gzip", "Etag": f'"{etag}"'}
        return replace(self, body=gzipped(self.body), headers=headers, etag=etag)


def read(path: Path) -> File:
    with path.open("rb") as opened:
        stat, body = fstat(opened.fileno()), opened.read()
    # A checksum is shorter than the usual time and size, and every tile pays for it.
    etag, modified_s = f"{zlib.crc32(body):08x}", int(stat.st_mtime)
    # A media folder is named after what made it, so its files never change. Those beside it may.
    may_change, is_compressible = is_package(path.parent), path.name == MANIFEST
    headers = ANY_ORIGIN | {
        "Content-Type": CONTENT_TYPES[path.suffix],
        "Cache-Control": "no-cache" if may_change else "max-age=31536000, immutable",
        "Server": "tilecast",  # shorter than aiohttp's, and it is sent with every tile
        "Etag": f'"{etag}"',
        "Last-Modified": formatdate(modified_s, usegmt=True),
    }
    if may_change:  # ranges of media work too, but tiles don't pay for saying so
        headers["Accept-Ranges"] = "bytes"
    if is_compressible:
        headers["Vary"] = "Accept-Encoding"
    return File(body, headers, etag, modified_s, may_change, is_compressible)


class FileCache:
    """When it is full, it drops the file that was used least recently."""

    def __init__(self, catalog: Catalog, capacity_bytes: int) -> None:
        self._catalog = catalog
        self._capacity_bytes, self._used_bytes = capacity_bytes, 0
        self._recent: OrderedDict[str, File] = OrderedDict()

    def get(self, url_path: str) -> File | None:
        if file := self._recent.get(url_path):
            self._recent.move_to_end(url_path)
            return file
        if (path := self._catalog.file(url_path)) is None:
            return None
        file = read(path)
        if not file.may_change and len(file.body) < self._capacity_bytes:
            self._recent[url_path] = file
            self._used_bytes += len(file.body) + ENTRY_BYTES
            while self._used_bytes > self._capacity_bytes:
                self._used_bytes -= len(self._recent.popitem(last=False)[1].body) + ENTRY_BYTES
        return file
