"""What a user should know about head traces before trusting a result from them."""

from collections.abc import Sequence

import numpy as np

from tilecast.traces.head import HeadTrace


def notes_on(heads: Sequence[HeadTrace]) -> list[str]:
    """One note of each kind, so that a large folder does not bury the results."""
    doubts = [(head.name, note) for head in heads for note in head.notes]
    gaps = [(head.name, _gaps(head)) for head in heads if len(head.gaps_s)]
    return [_first_of(found) for found in (doubts, gaps) if found]


def _gaps(head: HeadTrace) -> str:
    lengths_s = np.diff(head.gaps_s)[:, 0]
    start_s, end_s = head.gaps_s[lengths_s.argmax()]
    where = "" if len(lengths_s) == 1 else f" in {len(lengths_s)} gaps, the longest"
    return (
        f"The head was not tracked for {lengths_s.sum():.2f} s{where} from {start_s:.2f} s to "
        f"{end_s:.2f} s. That time is left out of every score."
    )


def _first_of(found: list[tuple[str, str]]) -> str:
    name, note = found[0]
    others = f" (and {len(found) - 1} more like it)" if len(found) > 1 else ""
    return f"{name}{others}: {note}" if name else note
