"""The figures of many viewers who watched at once."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from tilecast.client.metrics.results import Summary
from tilecast.stored import Document

VIEWERS = "viewers.json"


class Audience(Document):
    KIND: ClassVar[str] = "audience"

    viewers: int
    shared: bool
    ws_psnr_db: float | None  # the mean of the viewers'
    worst_ws_psnr_db: float | None
    stall_s: float  # in all
    bytes: int
    retries: int
    rate_fairness: float  # Jain's index: 1 is equal, and 1/viewers is one taking all
    sessions: list[Summary]

    @classmethod
    def of(cls, summaries: Sequence[Summary], is_shared: bool) -> Self:
        rates = np.array([each.bytes / each.played_s for each in summaries])
        scores_db = [each.ws_psnr_db for each in summaries if each.ws_psnr_db is not None]
        return cls(
            viewers=len(summaries),
            shared=is_shared,
            ws_psnr_db=round(float(np.mean(scores_db)), 4) if scores_db else None,
            worst_ws_psnr_db=min(scores_db, default=None),
            stall_s=round(sum(each.stall_s for each in summaries), 6),
            bytes=sum(each.bytes for each in summaries),
            retries=sum(each.retries or 0 for each in summaries),
            rate_fairness=round(rates.sum() ** 2 / (len(rates) * (rates**2).sum()), 5),
            sessions=list(summaries),
        )
