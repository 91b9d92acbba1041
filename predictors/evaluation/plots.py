"""Plots of each predictor's errors against the horizon, like HSMF-Net's Fig. 4 and 5(a)."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tilecast.predictors.evaluation.results import Evaluation

PANELS = {
    "yaw_mae_deg": "Yaw MAE, °",
    "yaw_rmse_deg": "Yaw RMSE, °",
    "roll_mae_deg": "Roll MAE, °",
    "compensation_rate": "Compensation rate",
    "log_loss": "Tile log loss",
}
MARKERS = "osD^v<>PX*"


def plot(evaluations: Sequence[Evaluation], file_format: str) -> bytes:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    *panels, last = figure.subplots(2, 3).flat
    for axes, (measure, title) in zip(panels, PANELS.items(), strict=True):
        for index, evaluation in enumerate(evaluations):
            _draw(axes, evaluation, measure, index, _label(evaluation))
        axes.set_ylabel(title)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)

    def mean_error(index: int) -> float:
        return sum(each.value for each in evaluations[index].measures["error_deg"].values())

    honest = [index for index, each in enumerate(evaluations) if not each.reads_future]
    best = min(honest or [0], key=mean_error)
    _draw(last, evaluations[best], "compensation_rate", best, _label(evaluations[best]))
    _draw(last, evaluations[0], "overlap_rate", 0, f"{_label(evaluations[0])}, no wider camera")
    last.set_ylabel("Compensation rate")
    last.legend()
    figure.savefig(output := BytesIO(), format=file_format, dpi=110)
    return output.getvalue()


def _label(evaluation: Evaluation) -> str:
    # Matplotlib reads "$" as the start of a formula, and hides a label that starts with "_".
    return evaluation.title.replace("$", r"\$").lstrip("_")


def _draw(axes: Axes, evaluation: Evaluation, measure: str, index: int, label: str) -> None:
    estimates = evaluation.measures[measure]
    horizons_s, colour = [float(horizon) for horizon in estimates], f"C{index % 10}"
    values = [each.value for each in estimates.values()]
    axes.plot(horizons_s, values, marker=MARKERS[index % 10], ms=4, color=colour, label=label)
    low, high = np.transpose([each.bounds for each in estimates.values()])
    axes.fill_between(horizons_s, low, high, color=colour, alpha=0.08, linewidth=0)
    axes.set_xlabel("Horizon, s")
    axes.grid(alpha=0.3)
