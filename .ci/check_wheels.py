"""Check that the pins can be installed on each supported platform with no compiler."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLATFORMS = {
    "Linux on x86-64": "x86_64-manylinux_2_28",
    "Linux on arm64": "aarch64-manylinux_2_28",
    "macOS 14 on arm64": "aarch64-apple-darwin",
    "macOS 14 on Intel": "x86_64-apple-darwin",
    "Windows on x86-64": "x86_64-pc-windows-msvc",
}


def resolve(platform):
    """uv fails, and says why, if a pinned version has no wheel."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra=test"]
    command += ["--constraints=constraints.txt", "--only-binary=:all:", "--python-version=3.11"]
    command += [f"--python-platform={platform}", "--no-header", "--no-annotate"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).split()


def main():
    pins = {line.partition(";")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    for name, platform in PLATFORMS.items():
        versions = resolve(platform)
        if unpinned := sorted(set(versions) - pins):
            sys.exit(f"{name} needs {', '.join(unpinned)}, which constraints.txt lacks")
        print(f"{name}: all {len(versions)} packages have wheels", flush=True)


if __name__ == "__main__":
    main()
