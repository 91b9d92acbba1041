"""How a plug-in's file and its helpers are imported."""

import pickle
import sys
from pathlib import Path

import pytest

import tilecast
from tilecast.plugins import PluginKind

KIND = PluginKind("policies", ["choose"], [])
CLASS = "\nclass Mine:\n    def choose(self):\n        {}"


def written(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def answer(path):
    return KIND.make(f"{path}:Mine").call("choose")


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("import helper", "return helper.VALUE"),
        ("", "from helper import VALUE; return VALUE"),
        ("from . import helper", "return helper.VALUE"),
        ("import parts.deep", "return parts.deep.VALUE"),
        ("from parts import deep", "return deep.VALUE"),
        ("", "import parts.deep as deep; return deep.VALUE"),
    ],
)
def test_each_folder_has_its_own_helpers_and_an_edit_counts_at_once(workplace, top, body):
    for folder, value in (("a", 1), ("b", 2)):
        files = {"my policy.py": top + CLASS.format(body), "helper.py": f"VALUE = {value}"}
        files["parts/deep.py"] = "from helper import VALUE"
        written({f"{folder}/{name}": text for name, text in files.items()})
    assert [answer(f"{folder}/my policy.py") for folder in "aba"] == [1, 2, 1]
    written({"a/helper.py": "VALUE = 3"})
    assert answer("a/my policy.py") == 3
    assert not {"helper", "parts"} & sys.modules.keys()


def test_a_dataclass_with_text_annotations_loads_and_pickles(workplace):
    top = "from __future__ import annotations\nfrom dataclasses import dataclass\n@dataclass"
    written({"my.py": top + CLASS.format("return self.level\n    level: int = 4")})
    assert pickle.loads(pickle.dumps(KIND.make("my.py:Mine").instance)).choose() == 4


def test_a_folder_of_data_does_not_hide_an_installed_package(workplace):
    top, junk = "import numpy", {"numpy/notes.py": "", "json.py": "raise SystemExit"}
    written({"my.py": f"{top}, json" + CLASS.format("return json.dumps(numpy.pi // 1)"), **junk})
    assert answer("my.py") == "3.0"


@pytest.mark.slow
def test_worker_processes_give_each_plugin_its_own_helper(workplace):
    source = "class Mine:\n def choose(self, _):\n  from helper import Q\n  return [Q] * 18"
    written({"a/my.py": source, "a/helper.py": "Q = 0", "b/my.py": source, "b/helper.py": "Q = 2"})
    grid = {"packages": "package", "heads": "short.csv", "bandwidths": "1M", "predictor": "static"}
    best, worst = tilecast.sweep(grid | {"policies": ["a/my.py:Mine", "b/my.py:Mine"]}, jobs=2)[
        "bytes"
    ]
    assert best > worst
