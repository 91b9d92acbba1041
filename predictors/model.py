"""Loads and runs a trained model. Its file is an ONNX graph, with a model card as metadata."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.stored import Document
from tilecast.traces.head import HeadTrace

CARD_KEY = "tilecast"
MAX_MODEL_BYTES = 256 << 20

Architecture = Literal[
    "lstm",
    "hnet",
    "snet-max",
    "snet-centroid",
    "mnet",
    "hsmf-max",
    "hsmf",
    "heatmap",
    "qlook",
    "cascade",
    "gru",
]


class Card(Document):
    KIND: ClassVar[str] = "model"

    architecture: Architecture
    command: str
    viewers: list[str]  # who it was trained or validated on
    fingerprints: list[str]  # of their traces

    def has_seen(self, head: HeadTrace) -> bool:
        return head.viewer in self.viewers or head.fingerprint in self.fingerprints


class Model:
    def __init__(self, data: bytes, origin: object) -> None:
        import onnxruntime  # predictors with no model need not wait for it

        # The variable that tilecast/__init__.py sets is too late if a program imported this first.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the same numbers anywhere, and no spinning threads
        options.log_severity_level = 4
        self._origin = origin
        try:
            # From bytes and with no custom operators, so the file can name nothing to load.
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception:  # its errors share no narrower base
            raise InputError(f"{origin} is not an ONNX model, or is damaged") from None
        card = self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY, "")
        self.card = Card.parse(card.encode(), origin)

    def run(self, outputs: Sequence[str], inputs: Mapping[str, Floats]) -> list[Floats]:
        feed = {name: values.astype(np.float32, copy=False) for name, values in inputs.items()}
        try:
            return self._session.run(outputs, feed)
        except Exception:
            kind = self.card.architecture
            raise InputError(f"{self._origin} lacks the inputs or outputs of a {kind}") from None
