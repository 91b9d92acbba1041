"""What `--overwrite` may replace in the folder of an evaluation."""

import numpy as np
import pytest

import tilecast
from helpers import contents, write_head
from tilecast import InputError
from tilecast.predictors.evaluation.results import Evaluations


@pytest.fixture
def evaluate(tmp_path):
    traces = write_head(tmp_path / "traces" / "me.csv", np.arange(40) / 10, np.arange(40)).parent
    settings = {"traces": traces, "out": tmp_path / "out", "horizons_s": [1]}
    return lambda name="static", **more: tilecast.evaluate(name, **settings | more)


@pytest.mark.parametrize("text", ['{"AVG PSNR": 38}', '{"format": 1}', "[]", "notes"])
def test_a_users_own_evaluation_json_is_never_replaced(tmp_path, evaluate, text):
    (out := tmp_path / "out").mkdir()
    (out / "evaluation.json").write_text(text)
    with pytest.raises(InputError, match=r"evaluation\.json"):
        evaluate(overwrite=True)
    with pytest.raises(InputError, match=r"evaluation\.json"):
        tilecast.prefetch("none", traces="synthetic", bandwidths="9M", out=out, overwrite=True)
    assert contents(out) == {"evaluation.json": text.encode()}


def test_new_results_remove_the_old_report_but_a_failure_keeps_both(tmp_path, evaluate):
    evaluate()
    (report := tmp_path / "out" / "report").mkdir()
    (report / "report.json").write_text('{"format": 1, "files": ["index.html"]}')
    (report / "index.html").write_text("static")
    before = contents(tmp_path / "out")
    with pytest.raises(InputError, match="long enough"):
        evaluate(overwrite=True, horizons_s=[20])
    assert contents(tmp_path / "out") == before

    evaluate("dead-reckoning", overwrite=True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["evaluation.json"]
    assert Evaluations.read(tmp_path / "out").entries[0].predictor == "dead-reckoning"


def test_a_second_evaluation_cannot_write_the_folder_of_a_running_one(evaluate):
    def meanwhile(done, total):
        with pytest.raises(InputError, match="another"):
            evaluate(overwrite=True)

    evaluate(progress=meanwhile)
