"""The callback through which a long task reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of steps that are done, and the total."""


def silent(done: int, total: int) -> None:
    pass
