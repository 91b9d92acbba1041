"""`tilecast report`: a page, figures and tables for a sweep, an evaluation or runs."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import field_validator

from tilecast.client.metrics.run_folder import is_run
from tilecast.errors import InputError
from tilecast.experiments.report.parts import Section
from tilecast.experiments.sweep.table import is_sweep, read_table
from tilecast.options import Settings, written_like
from tilecast.pages.render import render
from tilecast.predictors.evaluation.results import EVALUATION, Evaluations
from tilecast.stored import (
    REPORT,
    REPORT_FILES,
    ReportFiles,
    legible,
    publish,
    remove,
    require_own_folder,
)

PAGE = "index.html"
MOST_RUNS = 20


class ReportSettings(Settings):
    baseline: str | None = None
    """the contender that the others are compared with (default: the first)"""
    range_db: Annotated[tuple[float, float], written_like("36,43")] | None = None
    """the WS-PSNR over which BD-rate is taken, like 36,43 (default: where both curves reach)"""

    @field_validator("range_db")
    @classmethod
    def _rising(cls, range_db: tuple[float, float] | None) -> tuple[float, float] | None:
        if range_db and range_db[0] >= range_db[1]:
            raise ValueError("give the lower bound first")
        return range_db


def report(
    source: str | PathLike[str], out: str | PathLike[str] | None = None, **settings: Any
) -> Path:
    """Report on a sweep, an evaluation, a run or a folder of runs. Returns the page's path."""
    chosen, folder = ReportSettings.checked(**settings), Path(source)
    sections = list(_sections(folder, chosen))
    files = dict(_files(sections))
    page = Path(__file__).with_name("page.html")
    files[PAGE] = legible(render(page, title=folder.resolve().name, sections=sections)).encode()

    target = Path(out) if out else folder / REPORT
    require_own_folder(target, REPORT_FILES, "report")
    if (listing := target / REPORT_FILES).exists():
        remove(target / name for name in ReportFiles.parse(listing.read_bytes(), listing).files)
    publish(listing, ReportFiles(files=list(files)).to_bytes())
    for name, data in files.items():
        publish(target / name, data)
    return target / PAGE


def _sections(folder: Path, chosen: ReportSettings) -> Iterator[Section]:
    # Each kind is imported only when it is needed, since its libraries are slow to load.
    if is_sweep(folder):
        from tilecast.experiments.report import comparison

        return comparison.sections(*read_table(folder), chosen.baseline, chosen.range_db)
    if chosen.model_fields_set:
        raise InputError(f"--baseline and --range are for a sweep, and {folder} is not one")
    if (folder / EVALUATION).is_file():
        from tilecast.experiments.report import evaluations

        return evaluations.sections(Evaluations.read(folder))
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    runs = [folder] if is_run(folder) else sorted(filter(is_run, folder.iterdir()))
    if not runs:
        raise InputError(f"{folder} is not a sweep, an evaluation or a run, and holds no runs")
    if len(runs) > MOST_RUNS:
        raise InputError(f"{folder} holds over {MOST_RUNS} runs. Report one, or use a sweep.")
    from tilecast.experiments.report import replay

    return replay.sections({run.resolve().name: run for run in runs})


def _files(sections: list[Section]) -> Iterator[tuple[str, bytes]]:
    for number, section in enumerate(sections, 1):
        for figure in section.figures:
            yield f"{number}-{figure.name}.png", figure.png
            yield f"{number}-{figure.name}.pdf", figure.pdf
        for table in section.tables:
            yield f"{number}-{table.name}.tex", legible(table.latex()).encode()
