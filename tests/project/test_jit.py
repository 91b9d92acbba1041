import os
import subprocess
import sys

import pytest

HEADER = "from tilecast.jit import compiled\n"
MODULES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "inner": HEADER + "from toy.constants import STEP\n@compiled()\ndef step(): return STEP\n",
    "outer": HEADER + "from toy import inner\n@compiled()\ndef run(): return 10 * inner.step()\n",
}


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in MODULES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    return tmp_path / "toy"


def result_and_cache_hits(toy, **variables):
    code = "from toy.outer import run; print(run(), len(run.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    output = subprocess.check_output(
        [sys.executable, "-Bc", code], cwd=toy.parent, env=environment, text=True
    )
    return tuple(map(int, output.split()))


def test_cached_code_is_used_until_a_file_that_it_depends_on_changes(toy):
    assert result_and_cache_hits(toy) == (10, 0)
    assert result_and_cache_hits(toy) == (10, 1)
    (toy / "constants.py").write_text("STEP = 2\n")
    assert result_and_cache_hits(toy) == (20, 0)


def test_code_runs_when_no_cache_can_be_written(toy):
    # Root can write to a read-only folder, but nobody can make a folder where a file is.
    (file := toy / "__pycache__").touch()
    assert result_and_cache_hits(toy, HOME=str(file), XDG_CACHE_HOME=str(file)) == (10, 0)
