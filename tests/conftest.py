import shlex
import shutil
import sys
import tarfile

import numpy as np
import pytest
from hypothesis import settings

import tilecast
from helpers import ROOT, real, unpacked, write_head, write_video
from tilecast.cli.main import main
from tilecast.encoding.scene import write_scene

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.mp4"
    write_scene(path)
    return path


@pytest.fixture(scope="session")
def package(scene, tmp_path_factory):
    """The synthetic scene as in the paper: 8 segments, each with a key frame. Don't change it."""
    folder = tmp_path_factory.mktemp("packages") / "scene"
    return tilecast.prepare(scene, folder, size="512x256", keys="segment")


@pytest.fixture(scope="session")
def ladder_bps(package):
    return tilecast.inspect(package)["tiles_bps"]


@pytest.fixture(scope="session")
def url(package):
    with tilecast.serving(package) as address:
        yield address


@pytest.fixture(scope="session")
def small_package(scene, tmp_path_factory):
    """Quick to score and to decode: 3 segments, 2×4 tiles, three QPs."""
    folder = tmp_path_factory.mktemp("packages") / "small"
    settings = {"size": "256x128", "grid": "2x4", "qps": "22,32,42", "duration_s": 3, "jobs": 1}
    return tilecast.prepare(scene, folder, **settings)


@pytest.fixture(scope="session")
def still_video(tmp_path_factory):
    """8 s from a still camera, in 2×4 tiles of 64 pixels, at 12 frames a second.

    A square moves in tile 2. The lower row is cut to another picture at 4 s. Tile 0 is new noise in
    every frame, and the others have only a little.
    """
    rng = np.random.default_rng(0)
    textures = np.kron(rng.uniform(60, 190, (2, 32, 64)), np.ones((4, 4)))
    luma = textures[0] + rng.normal(0, 1, (96, 128, 256))
    luma[48:, 64:] += (textures[1] - textures[0])[64:]
    luma[:, :64, :64] = np.kron(rng.uniform(100, 150, (96, 4, 4)), np.ones((16, 16)))
    for frame, picture in enumerate(luma):
        picture[24:40, 128 + frame // 2 : 144 + frame // 2] = 225
    return write_video(tmp_path_factory.mktemp("still") / "still.mp4", luma.round(), rate="12")


@pytest.fixture(scope="session")
def keyed_package(still_video, tmp_path_factory):
    """That video with shared key frames, at three QPs. Don't change it."""
    folder = tmp_path_factory.mktemp("packages") / "keyed"
    return tilecast.prepare(still_video, folder, grid="2x4", qps="22,32,42", jobs=1)


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """What release 0.1.0 stored. Its package has 8 segments of 3×6 tiles. Don't change it."""
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ROOT / "tests/data/format1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def imt():
    return unpacked("imt2017")


@pytest.fixture(scope="session")
def rhino_heads(imt):
    return sorted(imt.glob("results/*/*/Rhino*/*_0.txt"))


@pytest.fixture(scope="session")
def rhino_video():
    return real("video/imt-rhino/rhino-eac-2560x1440.mp4")


@pytest.fixture
def workplace(stored, tmp_path, monkeypatch):
    """A working folder with the stored `package` and `heads`, for commands as a user types them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "package").symlink_to(stored / "package")
    shutil.copytree(stored / "heads/scene", tmp_path / "heads")
    write_head(tmp_path / "short.csv", np.arange(31) / 10, np.arange(31) * 3)
    return tmp_path


@pytest.fixture
def cli(workplace, capsys):
    """Runs a command line, checks its exit status, and gives its stdout and stderr."""

    def run(line, status=0):
        found, printed = main(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
