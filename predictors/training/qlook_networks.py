"""QLook's two stages, and the classical networks that it is compared with (its Table I)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tilecast.predictors.qlook import COURSE_S
from tilecast.predictors.training.circuit import QUBITS, Circuits
from tilecast.predictors.training.network import Network

BODY_UNITS, HEAD_UNITS, LAYERS, DROPOUT = 32, 100, 2, 0.2


class QuantumLstm(nn.Module):
    """Eq. 8 to 14. Shared linear maps lead into the four qubits and out of them."""

    def __init__(self, inputs: int, starts_as_identity: bool) -> None:
        super().__init__()
        self.circuits = Circuits(6, starts_as_identity)
        self.from_input = nn.Linear(inputs, QUBITS)
        self.from_hidden = nn.Linear(HEAD_UNITS, QUBITS, bias=False)
        self.from_cell = nn.Linear(HEAD_UNITS, QUBITS)
        self.widen = nn.Linear(QUBITS, HEAD_UNITS)

    def forward(self, sequence: Tensor) -> Tensor:
        of_gates, of_hidden, of_output = torch.split(self.circuits.matrices(), [4, 1, 1])
        steps = self.from_input(sequence).unbind(1)
        hidden = cell = sequence.new_zeros(1, HEAD_UNITS)
        for number, step in enumerate(steps, 1):
            gates = self.widen(self.circuits(step + self.from_hidden(hidden), of_gates))
            forget, admit, candidate, release = gates.unbind()
            cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            narrowed = self.from_cell(release.sigmoid() * cell.tanh())
            circuit = of_output if number == len(steps) else of_hidden
            hidden = self.widen(self.circuits(narrowed, circuit)[0])
        return hidden


class LastStep(nn.Module):
    def __init__(self, recurrent: nn.LSTM | nn.GRU) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, sequence: Tensor) -> Tensor:
        return self.recurrent(sequence)[0][:, -1]


def _lstm(inputs: int, units: int) -> LastStep:
    return LastStep(nn.LSTM(inputs, units, LAYERS, batch_first=True, dropout=DROPOUT))


class Stage(nn.Module):
    """From a sequence to a course, each scaled by its size in training."""

    gains: Tensor
    sizes: Tensor

    def __init__(self, core: nn.Module, units: int, sequences: Tensor, courses: Tensor) -> None:
        super().__init__()
        self.core = nn.Sequential(core, nn.Dropout(DROPOUT), nn.Linear(units, 3 * len(COURSE_S)))
        spread = sequences.square().mean((0, 1)).sqrt()
        # What training never showed, such as controllers, is ignored and not fed to random weights.
        self.register_buffer("gains", torch.where(spread > 0, 1 / spread, 0))
        self.register_buffer("sizes", courses.square().mean((0, 2)).sqrt()[:, None])

    def forward(self, sequence: Tensor) -> Tensor:
        return self.core(sequence * self.gains).reshape(-1, len(COURSE_S), 3) * self.sizes

    def error(self, course: Tensor, true: Tensor) -> Tensor:
        """The MSE, with each horizon on one scale."""
        return ((course - true) / self.sizes.clamp(min=1e-9)).square().mean()


class BodyNetwork(Network):
    """Eq. 4."""

    outputs = ("moves",)

    def __init__(self, train: Mapping[str, Tensor]) -> None:
        super().__init__(("body",))
        body = train["body"]
        self.stage = Stage(_lstm(body.shape[-1], BODY_UNITS), BODY_UNITS, body, train["moves"])

    def forward(self, body: Tensor) -> tuple[Tensor]:
        return (self.stage(body),)

    def loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        return self.stage.error(self.stage(batch["body"]), batch["moves"])


class HeadNetwork(Network):
    """Eq. 7, after a trained first stage. The GRU sees past positions, and no predicted one."""

    outputs = ("course", "moves")

    def __init__(
        self, kind: str, body: BodyNetwork, train: Mapping[str, Tensor], starts_as_identity: bool
    ) -> None:
        super().__init__(("body", "head"))
        self.body = body.requires_grad_(False).eval()
        self.is_cascade = kind != "gru"
        sequences = self._sequence(train["body"], train["head"], train["foreseen"])
        inputs = sequences.shape[-1]
        if kind == "qlook":
            core: nn.Module = QuantumLstm(inputs, starts_as_identity)
        elif kind == "cascade":
            core = _lstm(inputs, HEAD_UNITS)
        else:
            core = LastStep(nn.GRU(inputs, HEAD_UNITS, batch_first=True))
        self.stage = Stage(core, HEAD_UNITS, sequences, train["course"])

    def forward(self, body: Tensor, head: Tensor) -> tuple[Tensor, Tensor]:
        (moves,) = self.body(body)
        return self.stage(self._sequence(body, head, moves)), moves

    def loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        sequence = self._sequence(batch["body"], batch["head"], batch["foreseen"])
        return self.stage.error(self.stage(sequence), batch["course"])

    def _sequence(self, body: Tensor, head: Tensor, moves: Tensor) -> Tensor:
        """Each step has the position of the frame after it, so the last has the predicted one."""
        places = body[..., 1:]
        if self.is_cascade:
            places = torch.cat([places[:, 1:], moves[:, :1]], dim=1)
        return torch.cat([places, head], dim=-1)
