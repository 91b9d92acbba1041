"""Settings for a process that runs only Tilecast, such as a command or a worker."""

import atexit
import gc
import os


def take_over() -> None:
    """Call this before NumPy and the other libraries load."""
    # Their objects are never freed, so searching them for garbage wastes time, above all at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # The matrices are small, and idle threads spin on cores that have other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # After glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
    # segment's error table goes back to the kernel, and its pages are faulted in again.
    bytes(30 * 2**20)
