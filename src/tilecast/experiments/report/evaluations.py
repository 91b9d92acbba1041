"""The part of a report for `evaluate` and `prefetch`: a table and a figure for each measure."""

from collections.abc import Iterator

from tilecast.experiments import statistics
from tilecast.experiments.report import figures
from tilecast.experiments.report.parts import Section, Table
from tilecast.predictors.evaluation.results import Evaluations

MOST_FIGURES = 2  # only the first measures are plotted, since they are the main ones


def sections(stored: Evaluations) -> Iterator[Section]:
    first = stored.entries[0]
    notes = dict.fromkeys(note for each in stored.entries for note in each.notes)
    section = Section(
        f"By {stored.by}, on {first.traces} traces of {first.viewers} viewers", list(notes)
    )
    for measure, by_label in first.measures.items():
        name, labels = measure.replace("_", "-"), list(by_label)
        found = {each.title: list(each.measures[measure].values()) for each in stored.entries}
        digits = 2 if max(abs(each.value) for each in by_label.values()) > 1 else 3
        caption = f"{measure} by {stored.by}. {statistics.INTERVALS}"
        rows = [[title, *(each.text(digits) for each in row)] for title, row in found.items()]
        section.tables.append(Table(name, caption, ["", *labels], rows))
        if len(section.figures) == MOST_FIGURES:
            continue
        if stored.by == "link":
            panels = {
                f"{measure} on {label}": {title: row[index] for title, row in found.items()}
                for index, label in enumerate(labels)
            }
            section.figures.append(figures.side_by_side(name, f"{measure} on each link.", panels))
        else:
            times_s = list(map(float, labels))
            curves = {title: list(map(figures.Point, times_s, row)) for title, row in found.items()}
            section.figures.append(figures.curves(name, caption, ("Horizon, s", measure), curves))
    yield section
