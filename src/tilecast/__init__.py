"""Viewport-adaptive 360° video: prepare, serve, stream, score and predict."""

import os
from pathlib import Path

import lazy_loader

# ONNX Runtime reports to its maker unless this is set before it loads. Every process that runs
# Tilecast's code passes here first, a worker on another machine too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# A clone without symbolic links, as on Windows, has text files where the links to the four
# top-level folders belong.
if not (Path(__file__).parent / "client").is_dir():
    __path__.append(str(Path(__file__).parents[2]))

# The names in __init__.pyi are imported on first use, so a command loads only what it needs.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("StreamingEnv")  # it needs an extra, and `import *` and help() must work without
__dir__ = __all__.copy
