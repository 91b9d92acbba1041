import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import tilecast
from tilecast import InputError

SESSION = {"head": "short.csv", "bandwidth": "steps:300k,40k,every=2", "predictor": "static"}


class Logs:
    def choose(self, situation):
        odd = {np.int64(1): np.array([0.5, np.nan]), (2, 3): Path("x")}
        situation.log(chosen=situation.segment, odd=odd)
        return [0] * 18

    def rate_bps(self, conditions):
        conditions.log(rule=np.float32(0.25))
        return 1e5


def events_in(path):
    by_name = defaultdict(list)
    for event in json.loads(Path(path).read_text(), parse_constant=pytest.fail):
        by_name[event["name"]].append(event)
    return by_name


def test_a_plan_has_the_values_that_plugins_logged(workplace):
    tilecast.stream("package", policy=Logs, rate_rule=Logs, trace="t.json", **SESSION)
    plans = [each["args"] for each in events_in("t.json")["plan"] if each["args"]["requests"]]
    assert [(each["chosen"], each["rule"]) for each in plans] == [(0, 0.25), (1, 0.25), (2, 0.25)]
    assert plans[0]["odd"] == {"1": [0.5, "nan"], "(2, 3)": "x"}


@pytest.mark.parametrize("policy", ["expected", Logs])
def test_a_trace_accounts_for_every_request_byte_and_stall(workplace, policy):
    run = tilecast.stream("package", policy=policy, out="run", trace=True, **SESSION).summary
    events = events_in("run/trace.json")
    requests = [each["args"] for each in events["request"] if each["ph"] == "b"]
    assert 2 * len(requests) == len(events["request"]) == 2 * run.requests
    assert sum(each["bytes"] for each in requests) == run.bytes
    assert len(events["abandoned"]) == run.abandoned
    assert sum(each["dur"] for each in events["stall"]) == pytest.approx(run.stall_s * 1e6, abs=9)
    assert len(events["shown"]) == len(Path("run/shown.csv").read_text().splitlines()) - 1
    for each in (each for each in requests if each["shown_s"]):
        assert each["sent_s"] + 0.039 < each["first_byte_s"] <= each["ended_s"] <= each["shown_s"]


def test_only_a_trace_is_replaced_and_only_when_asked(workplace):
    def trace(path, **settings):
        tilecast.stream("package", policy="monolithic", trace=path, **SESSION, **settings)

    trace("t.json")
    trace("t.json", overwrite=True)
    for path, overwrite in (("t.json", False), ("short.csv", True)):
        with pytest.raises(InputError, match="exists"):
            trace(path, overwrite=overwrite)
