"""The figures of many viewers who watched at once."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, computed_field

from tilecast.client.metrics.results import Summary
from tilecast.stored import Document

VIEWERS = "viewers.json"


class PolicyMeans(BaseModel, frozen=True):
    """The means over the viewers of one policy."""

    viewers: int
    ws_psnr_db: float | None
    rate_bps: int
    stall_s: float

    @classmethod
    def of(cls, summaries: Sequence[Summary]) -> Self:
        scores_db = _scores_db(summaries)
        return cls(
            viewers=len(summaries),
            ws_psnr_db=round(fmean(scores_db), 4) if scores_db else None,
            rate_bps=round(fmean(map(_rate_bps, summaries))),
            stall_s=round(fmean(each.stall_s for each in summaries), 6),
        )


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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def policies(self) -> dict[str, PolicyMeans]:
        """By name. They come from the sessions, so a file that was stored without them has them."""
        groups = defaultdict(list)
        for each in self.sessions:
            groups[each.model_dump(include={"policy"})["policy"]].append(each)
        return {name: PolicyMeans.of(group) for name, group in groups.items()}

    @classmethod
    def of(cls, summaries: Sequence[Summary], is_shared: bool) -> Self:
        rates = np.array([_rate_bps(each) for each in summaries])
        return cls(
            viewers=len(summaries),
            shared=is_shared,
            ws_psnr_db=PolicyMeans.of(summaries).ws_psnr_db,
            worst_ws_psnr_db=min(_scores_db(summaries), default=None),
            stall_s=round(sum(each.stall_s for each in summaries), 6),
            bytes=sum(each.bytes for each in summaries),
            retries=sum(each.retries or 0 for each in summaries),
            rate_fairness=round(rates.sum() ** 2 / (len(rates) * (rates**2).sum()), 5),
            sessions=list(summaries),
        )


def _rate_bps(summary: Summary) -> float:
    return 8 * summary.bytes / summary.played_s


def _scores_db(summaries: Sequence[Summary]) -> list[float]:
    return [each.ws_psnr_db for each in summaries if each.ws_psnr_db is not None]
