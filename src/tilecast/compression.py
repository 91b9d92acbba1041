"""The MPD as it travels: `tilecast serve` sends these bytes, and virtual time charges them."""

import gzip
from functools import lru_cache

GZIP_LEVEL = 6  # nginx.conf has the same, so both servers send the same size


@lru_cache(maxsize=16)  # each session of a sweep, and each viewer of a server, asks again
def gzipped(body: bytes) -> bytes:
    return gzip.compress(body, GZIP_LEVEL, mtime=0)
