"""What an evaluation found, and the folder that keeps it for a report."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tilecast.predictors.evaluation.metrics import Estimate
from tilecast.stored import REPORT, Document, claimed, publish, remove_report
from tilecast.traces.read import Source

EVALUATION = "evaluation.json"


@dataclass(frozen=True, slots=True)
class Evaluation:
    predictor: str
    viewers: int
    traces: int
    predictions: int  # at each horizon
    training_viewers: int  # among those measured
    reads_future: bool
    notes: list[str]
    measures: dict[str, dict[str, Estimate]]  # by name, then by horizon in seconds, or by link

    @property
    def title(self) -> str:
        title = self.predictor + " (reads the future)" * self.reads_future
        return title + " (on training viewers)" * bool(self.training_viewers)

    def to_json(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in self.__slots__ if name != "measures"}
        values, intervals = (
            {
                name: {horizon: getattr(each, part) for horizon, each in by_horizon.items()}
                for name, by_horizon in self.measures.items()
            }
            for part in ("value", "interval")
        )
        return facts | values | {"intervals": intervals}


class Evaluations(Document):
    KIND: ClassVar[str] = "evaluation"

    by: str  # what each measure is taken along
    entries: list[Evaluation]

    @classmethod
    def read(cls, folder: Path) -> "Evaluations":
        return cls.parse((folder / EVALUATION).read_bytes(), folder / EVALUATION)

    @classmethod
    def claim(
        cls, out: Source | None, command: str, overwrite: bool
    ) -> AbstractContextManager[None]:
        """Hold the folder from before the work, so that its results are sure to have a place."""
        return claimed(Path(out), EVALUATION, cls, command, overwrite) if out else nullcontext()

    def write(self, folder: Path) -> None:
        remove_report(folder / REPORT)  # it shows the results that these replace
        publish(folder / EVALUATION, self.to_bytes())
