"""Install the committed project in each way that a user might, and run the demo elsewhere."""

import os
import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
MAY_BE_WRITTEN = ("tilecast-demo", ".cache/numba", ".cache/matplotlib")


def run(*command, folder, environment=None):
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def demo(tilecast, scratch):
    """Run it as a new user, and check that it leaves nothing but its folder and two caches."""
    with TemporaryDirectory(dir=scratch) as home:
        environment = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home}
        table = run(tilecast, "demo", folder=home, environment=environment)
        files = (path.relative_to(home) for path in Path(home).rglob("*") if path.is_file())
        strays = [path for path in files if not any(map(path.is_relative_to, MAY_BE_WRITTEN))]
    assert not strays, f"the demo wrote {strays}"
    return table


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
        table = demo(tilecast, scratch)
        assert table.count(" dB") == 2 * 4, table
        print(f"from {way}, the demo ran in {time.perf_counter() - start:.0f} s", flush=True)
        run(pip, "uninstall", "-q", "-y", "tilecast", folder=scratch)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
