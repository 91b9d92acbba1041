"""Fitting one network: seeded, with early stopping, and resumable after any epoch."""

import hashlib
import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from tilecast.errors import InputError, RunError
from tilecast.predictors.training.examples import Examples
from tilecast.predictors.training.network import Network
from tilecast.progress import Progress
from tilecast.stored import publish


@dataclass(frozen=True, slots=True)
class Regime:
    epochs: int
    batch: int
    rate: float
    decay: float  # of the weights
    patience: int
    anneals: bool
    slowing: float = 1  # of the rate, every ten epochs

    def rate_at(self, epoch: float) -> float:
        if self.anneals:
            return self.rate * min(epoch * 10, (1 + math.cos(math.pi * epoch / self.epochs)) / 2)
        return self.rate * self.slowing ** (epoch // 10)


PAPERS = Regime(
    epochs=1000, batch=2**11, rate=1e-3, decay=0, patience=10, anneals=False, slowing=0.9
)
QLOOK_BODY = Regime(epochs=50, batch=32, rate=1e-3, decay=0, patience=1000, anneals=False)
QLOOK_HEAD = replace(QLOOK_BODY, batch=64)
OURS = Regime(epochs=3, batch=512, rate=2e-3, decay=0.1, patience=1000, anneals=True)


def fit(
    build: Callable[[], Network],
    train: Examples,
    validation: Examples,
    regime: Regime,
    seed: int,
    checkpoints: Path,
    progress: Progress,
) -> Network:
    """The network as it was at its best validation loss."""
    torch.manual_seed(seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = build()
    path = checkpoints / f"{_digest(network, train, validation, regime, seed)}.pt"
    network.to(device)
    trainable = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(trainable, weight_decay=regime.decay)
    state: dict[str, Any] = {"epoch": 0, "best_epoch": 0, "best_loss": math.inf}
    if path.exists():
        state = _load(path)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])

    while state["epoch"] < min(regime.epochs, state["best_epoch"] + regime.patience):
        progress(state["epoch"], regime.epochs)
        torch.manual_seed(seed * 100_003 + state["epoch"])  # so that a resumed run is the same
        network.train()
        batches = torch.split(torch.randperm(_count(train)), regime.batch)
        for step, rows in enumerate(batches):
            optimiser.param_groups[0]["lr"] = regime.rate_at(state["epoch"] + step / len(batches))
            optimiser.zero_grad()
            loss = network.loss({name: values[rows].to(device) for name, values in train.items()})
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(trainable, 1)
            optimiser.step()
        state["epoch"] += 1
        if (loss_now := _mean_loss(network, validation, device)) < state["best_loss"]:
            best = deepcopy(network.state_dict())
            state |= {"best_loss": loss_now, "best_epoch": state["epoch"], "best": best}
        state |= {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save(state, saved := BytesIO())
        checkpoints.mkdir(parents=True, exist_ok=True)
        publish(path, saved.getvalue())
    progress(regime.epochs, regime.epochs)
    if "best" not in state:
        raise RunError("training diverged: the validation loss was never a number")
    network.load_state_dict(state["best"])
    return network.cpu().eval()


def _count(examples: Examples) -> int:
    return len(next(iter(examples.values())))


@torch.no_grad()
def _mean_loss(network: Network, examples: Examples, device: torch.device) -> float:
    network.eval()
    total = 0.0
    for rows in torch.split(torch.arange(_count(examples)), 4096):
        batch = {name: values[rows].to(device) for name, values in examples.items()}
        total += network.loss(batch).item() * len(rows)
    return total / _count(examples)


def _digest(
    network: Network, train: Examples, validation: Examples, regime: Regime, seed: int
) -> str:
    """A checkpoint is named after all that it depends on, so it never resumes something else."""
    digest = hashlib.sha256(repr((network, regime, seed)).encode())
    for tensors in (network.state_dict(), train, validation):
        for tensor in tensors.values():
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:16]


def _load(path: Path) -> dict[str, Any]:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)  # a pickle could run code
    except (UnpicklingError, RuntimeError, EOFError):
        raise InputError(f"{path} is not a checkpoint. Delete it to train afresh.") from None
