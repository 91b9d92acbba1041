"""QLook's circuits in PennyLane, gate by gate: the tests' oracle, and the benchmark's peer."""

import pennylane as qml
import torch

from tilecast.predictors.training.circuit import Circuits

WIRES = range(4)
RINGS = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (1, 3), (2, 0), (3, 1)]


def circuit(inputs, angles):
    for wire in WIRES:
        qml.Hadamard(wire)
        qml.RY(torch.atan(inputs[..., wire]), wire)
        qml.RZ(torch.atan(inputs[..., wire] ** 2), wire)
    for pair in RINGS:
        qml.CNOT(pair)
    for layer in angles:
        for wire in WIRES:
            qml.Rot(*layer[wire], wire)
    for pair in reversed(RINGS):
        qml.CNOT(pair)
    return [qml.expval(qml.PauliZ(wire)) for wire in WIRES]


class PennyLaneCircuits(Circuits):
    """It stands in for ours inside the same network. Its "matrices" are just the angles."""

    def __init__(self, ours, device):
        super().__init__(len(ours.angles))
        self.load_state_dict(ours.state_dict())
        self.node = qml.QNode(circuit, qml.device(device, wires=4), interface="torch")

    def matrices(self):
        return self.angles

    def forward(self, inputs, matrices):
        results = [torch.stack(self.node(inputs, angles), dim=-1) for angles in matrices]
        return torch.stack(results).to(inputs.dtype)
