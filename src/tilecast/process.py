"""What a process may change if it runs nothing but Tilecast."""

import atexit
import gc
import os


def take_over() -> None:
    """Before the libraries load."""
    # Their objects live for good, so to search them for garbage is waste, most of all at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # The matrices are small, and idle threads spin on cores that have other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Once glibc has freed so large a block, it keeps smaller ones for reuse. Otherwise each
    # segment's tables would go back to the kernel, and be faulted in again for the next.
    bytes(30 * 2**20)
