"""Install the committed project in each way that a user might, and run the demo elsewhere."""

import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(scratch):
    venv.create(scratch / "env", with_pip=True)
    programs = scratch / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    pip, tilecast = programs / "pip", programs / "tilecast"
    run("git", "clone", "-q", ROOT, "linked", folder=scratch)
    run("git", "clone", "-q", "-c", "core.symlinks=false", ROOT, "unlinked", folder=scratch)
    run(pip, "wheel", "-q", "--no-deps", "./linked", folder=scratch)
    ways = {
        "a wheel": [next(scratch.glob("*.whl"))],
        "a git URL": [f"git+{(scratch / 'linked').as_uri()}"],
        "a clone without links": ["./unlinked"],
        "that clone, editable": ["-e", "./unlinked"],
    }
    for way, target in ways.items():
        run(pip, "install", "-q", "-c", ROOT / "constraints.txt", *target, folder=scratch)
        assert "torch" not in run(pip, "list", folder=scratch), "streaming must not need torch"
        start = time.perf_counter()
        table = run(tilecast, "demo", folder=scratch)
        assert table.count(" dB") == 2 * 4, table
        print(f"from {way}, the demo ran in {time.perf_counter() - start:.0f} s", flush=True)
        run(pip, "uninstall", "-q", "-y", "tilecast", folder=scratch)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
