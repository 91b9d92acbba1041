"""The points of rate–quality curves, and what a point pays for making its viewer wait.

A player that waits has more time to download and less to predict, so it seems to need fewer
bits. A short wait is charged, and a point with a long one is left out.
"""

import math

import polars as pl

FREE_STARTUP_S = 5.0  # enough to fetch a first segment of 4 s on a link that just carries it
WAIT_LIMIT_S = 0.5  # on a short clip, where the shares below come to less
WAIT_LIMIT_CONSTANT = 0.02  # of the time played
WAIT_LIMIT_VARYING = 0.1  # a drop in bandwidth can stall a sound player too
LEAST_STEP_DB = 0.1  # less is the flat top of a curve, where any rate gives the same quality

QUALITY_DB = pl.col("ws_psnr_db")
WAITING_S = pl.col("stall_s") + (pl.col("startup_s") - FREE_STARTUP_S).clip(lower_bound=0)
CHARGE = 1 + WAITING_S / pl.col("played_s")
_LIMIT_SHARE = pl.when("link_is_constant").then(WAIT_LIMIT_CONSTANT).otherwise(WAIT_LIMIT_VARYING)
_LIMIT_S = (_LIMIT_SHARE * pl.col("played_s")).clip(lower_bound=WAIT_LIMIT_S)
_LINK = pl.col("link").first().str.replace(r" seed=\d+", "")  # a point is a mean over its seeds

# A session's rate in three ways, each with its waiting charged.
ALL_BPS = pl.col("rate_bps") * CHARGE
MEDIA_BPS = 8 * pl.col("media_bytes") / pl.col("played_s") * CHARGE
# A session that took more than its link carries in the time played made up for it in start-up.
LINK_BPS = pl.max_horizontal(pl.col("link_bps") * CHARGE, "rate_bps")


def points(
    sessions: pl.DataFrame, rate: pl.Expr = ALL_BPS, measure: pl.Expr = QUALITY_DB
) -> pl.DataFrame:
    """One row for each viewer and link speed, with the means of the sessions there.

    `failed` and `stalls` mark the points that can't be used. `on_curve` marks the others that
    give more quality than every point with a lower rate, so a curve always rises.
    """
    means = {"rate": rate, "quality_db": QUALITY_DB, "measure": measure}
    means |= {"waiting_s": WAITING_S, "limit_s": _LIMIT_S}
    table = (
        sessions.group_by("viewer", "link_bps")
        .agg(_LINK, **{name: mean_or_nan(each) for name, each in means.items()})
        .with_columns(failed=pl.any_horizontal(pl.col(*means).is_nan()))
        .with_columns(stalls=~pl.col("failed") & (pl.col("waiting_s") > pl.col("limit_s")))
        .sort("viewer", "rate", -pl.col("quality_db"), "link_bps")
    )
    best_db: dict[str, float] = {}
    on_curve = []
    is_usable = ~(pl.col("failed") | pl.col("stalls"))
    for viewer, quality_db, usable in table.select("viewer", "quality_db", is_usable).iter_rows():
        on_curve.append(usable and quality_db >= best_db.get(viewer, -math.inf) + LEAST_STEP_DB)
        if on_curve[-1]:
            best_db[viewer] = quality_db
    return table.with_columns(on_curve=pl.Series(on_curve, dtype=pl.Boolean))


def mean_or_nan(measure: pl.Expr) -> pl.Expr:
    """Polars would skip a missing value, and so hide a session that failed."""
    return measure.cast(pl.Float64).fill_null(math.nan).mean()
