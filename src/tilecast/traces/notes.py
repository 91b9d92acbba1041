"""What a user should know about head traces before trusting a result from them."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tilecast.stored import legible
from tilecast.traces.head import HeadTrace


def notes_on(heads: Sequence[HeadTrace]) -> list[str]:
    """One note of each kind, so that a large folder does not bury the results."""
    kinds = defaultdict(list)
    for head in heads:
        for note in head.notes:
            kinds[re.sub(r"[\d.,]", "", note)].append((head.name, note))
        if len(head.gaps_s):
            kinds["gaps"].append((head.name, _gaps(head)))
    return [_first_of(found) for found in kinds.values()]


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
    return f"{legible(name)}{others}: {note}" if name else note
