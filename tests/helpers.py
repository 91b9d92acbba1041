"""What several test files need: programs, small videos and real data."""

import gzip
import os
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("TILECAST_TEST_DATA", ROOT.parent / "shared" / "data"))
TILECAST = [sys.executable, "-m", "tilecast"]
# The least work that still gives a package.
TINY = {"grid": "1x2", "qps": "30", "preset": "ultrafast", "jobs": 1}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
poses = st.tuples(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180)).map(np.radians)


def unavailable(what):
    if os.environ.get("TILECAST_TEST_ALL"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing", allow_module_level=True)


def real(name):
    if not (DATA / name).exists():
        unavailable(f"the data file {name}")
    return DATA / name


def unpacked(name, kind="head"):
    folder = ROOT / ".cache" / name
    if not folder.exists():
        partial = folder.with_suffix(f".{os.getpid()}")
        with tarfile.open(real(f"{kind}/{name}/{name}.tar.xz")) as archive:
            archive.extractall(partial, filter="data")
        with suppress(OSError):  # another of pytest's workers was first
            partial.rename(folder)
        shutil.rmtree(partial, ignore_errors=True)
    return folder


def write_head(path, times_s, yaw_deg, pitch_deg=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack(np.broadcast_arrays(times_s, yaw_deg, pitch_deg))
    np.savetxt(path, rows, "%.5f", ",", header="time_s,yaw_deg,pitch_deg", comments="")
    return path


def program(name):
    return shutil.which(name) or unavailable(f"the program {name}")


def ffmpeg(*arguments, stdin=None):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, check=True, stdout=subprocess.PIPE).stdout


def write_video(path, luma, rate="30", options=("-qp", "0")):
    """Grey pictures, [frames, height, width], as H.264 that is lossless by default."""
    frames, height, width = luma.shape
    chroma = np.full((frames, height // 2, width), 128, np.uint8)
    raw = np.concatenate([luma.astype(np.uint8), chroma], axis=1).tobytes()
    ffmpeg(
        *("-f", "rawvideo", "-s", f"{width}x{height}", "-pix_fmt", "yuv420p", "-r", rate),
        *("-i", "-", "-c:v", "libx264", *options, f"file:{path}"),
        stdin=raw,
    )
    return path


def counting(frames, width=64, height=32):
    """Flat pictures whose brightness tells their number."""
    return np.broadcast_to(20 + 2 * np.arange(frames)[:, None, None], (frames, height, width))


def frame_numbers(luma):
    return np.rint((luma.mean(axis=(1, 2)) - 20) / 2).astype(int).tolist()


def decoded(folder, stream, segments):
    """A stream's frames, as any player would get them: its files joined end to end."""
    names = [stream.initialization, *map(stream.segment_path, segments)]
    with av.open(BytesIO(b"".join((folder / name).read_bytes() for name in names))) as container:
        return list(container.decode(video=0))


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def module(name):
    """One of an extra."""
    return import_module(name) if find_spec(name) else unavailable(name)


def body_bytes(package, name):
    """The size in which a package's file travels."""
    body = (package / name).read_bytes()
    return len(gzip.compress(body, 6) if name == "manifest.mpd" else body)
