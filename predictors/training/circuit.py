"""QLook's variational circuits on four qubits, simulated exactly as real tensors.

Each input x is encoded on its own qubit by H, RY(arctan x) and RZ(arctan x²). Two rings of CNOTs
follow, then a layer of rotations RZ(γ)·RY(β)·RZ(α), a second such layer, and the CNOTs in reverse.
Each qubit's ⟨Z⟩ is read out.

The encoded state is a product, so it is written down directly. All the rest does not depend on the
input, and is multiplied into one matrix for a whole batch of sequences.
"""

import math

import torch
from torch import Tensor, nn

QUBITS = 4
STATES = 2**QUBITS
CNOTS = [(qubit, (qubit + apart) % QUBITS) for apart in (1, 2) for qubit in range(QUBITS)]


class Circuits(nn.Module):
    bits: Tensor
    entangled: Tensor

    def __init__(self, count: int, starts_as_identity: bool = True) -> None:
        super().__init__()
        first, second = torch.rand(2, count, QUBITS, 3) * 2 * math.pi
        # The inverse of R(α, β, γ) is R(−γ, −β, −α), and not the paper's R(−α, −β, −γ).
        second = -first.flip(-1) if starts_as_identity else second
        self.angles = nn.Parameter(torch.stack([first, second], dim=1))

        places = 2 ** torch.arange(QUBITS - 1, -1, -1)
        bits = torch.arange(STATES)[:, None] // places % 2  # [states, qubits]
        moved = bits.clone()
        for control, target in CNOTS:
            moved[:, target] ^= moved[:, control]
        self.register_buffer("bits", bits.float(), persistent=False)
        self.register_buffer("entangled", moved @ places, persistent=False)

    def matrices(self) -> Tensor:
        """Each takes a row of real and then imaginary parts to the same. Shape: [count, 32, 32]."""
        alpha, beta, gamma = self.angles.unbind(-1)
        # An element of RY is the cosine of half its angle, a quarter turn off where bits differ.
        quarters = (self.bits[:, None] - self.bits) * (math.pi / 2)  # [from, to, qubits]
        sizes = torch.cos(beta[..., None, None, :] / 2 + quarters).prod(-1)
        phases = self._phases(alpha)[..., None] + self._phases(gamma)[..., None, :]
        real, imaginary = sizes * torch.cos(phases), sizes * torch.sin(phases)
        layers = torch.cat(
            [torch.cat([real, imaginary], -1), torch.cat([-imaginary, real], -1)], -2
        )
        order = torch.cat([self.entangled, self.entangled + STATES])
        return (layers[:, 0] @ layers[:, 1])[:, order][:, :, order]

    def forward(self, inputs: Tensor, matrices: Tensor) -> Tensor:
        """Shapes: [batch, 4], [circuits, 32, 32] -> [circuits, batch, 4]."""
        offsets = math.pi / 4 - self.bits * (math.pi / 2)
        sizes = torch.cos(torch.atan(inputs)[:, None] / 2 + offsets).prod(-1)
        phases = self._phases(torch.atan(inputs * inputs))
        state = torch.cat([sizes * torch.cos(phases), sizes * torch.sin(phases)], -1) @ matrices
        return (state * state) @ (1 - 2 * self.bits).repeat(2, 1)

    def _phases(self, angles: Tensor) -> Tensor:
        """What RZ on each qubit gives each basis state. Shapes: [..., 4] -> [..., 16]."""
        return angles @ (self.bits.T - 0.5)
