"""A Gymnasium environment over the virtual driver. A step chooses one segment."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.abr.adapter import PolicyAdapter
from tilecast.client.abr.interface import Policy, Situation
from tilecast.client.drivers import virtual
from tilecast.client.drivers.emulation import Emulation
from tilecast.client.metrics.scorer import on_screen
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.client.player.player import Played
from tilecast.client.session import SessionBuilder
from tilecast.client.settings import StreamSettings
from tilecast.dash.package import PackageFolder
from tilecast.errors import InputError
from tilecast.experiments.qoe import Qoe
from tilecast.traces.folder import sources_in
from tilecast.traces.read import Source

try:
    import gymnasium
    from gymnasium import spaces
except ModuleNotFoundError:
    raise InputError('the environment needs Gymnasium: pip install ".[gym]"') from None

Observation = dict[str, Floats]
_INPUTS = ("package", "head", "bandwidth")


class Agent(Policy):
    """Stands for the learner in a session's settings."""

    def choose(self, situation: Situation) -> Ints:
        raise NotImplementedError("the answers come from StreamingEnv.step")


class StreamingEnv(gymnasium.Env[Any, Ints]):
    """An episode is one session, of a viewer and a link that are drawn at each reset.

    `settings` are the fields of `StreamSettings`, but for the policy.
    """

    def __init__(
        self,
        package: Source,
        heads: Source | Sequence[Source],
        bandwidths: Source | Sequence[Source],
        qoe: Qoe | None = None,
        **settings: Any,
    ) -> None:
        if "policy" in settings:
            raise InputError("the environment takes no policy: its actions are the policy")
        self._files = PackageFolder(Path(package))
        self._settings = StreamSettings.checked(policy=Agent, **settings)
        self._builders = [
            SessionBuilder(self._files, each, is_shared=True)
            for head in _listed(heads)
            for each in sources_in(head)
        ]
        self._bandwidths = _listed(bandwidths)
        self._qoe = qoe or Qoe()
        sessions = [self._builders[0].build("virtual", b, self._settings) for b in self._bandwidths]
        _, tiles, qualities = sessions[0].index.size_bytes.shape
        qualities += sessions[0].options.may_skip
        self.action_space = spaces.MultiDiscrete([qualities] * tiles)
        shapes = dict.fromkeys(["buffer_s", "throughput_mbps", "budget_mbit"], (1,))
        self.observation_space = spaces.Dict(
            {name: _amounts(shape) for name, shape in shapes.items()}
            | {name: _amounts((tiles, qualities)) for name in ("size_mbit", "mse")}
            | {"shares": _amounts((tiles,))}
        )
        self._situation: Situation | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        builder = self._builders[self.np_random.integers(len(self._builders))]
        bandwidth = self._bandwidths[self.np_random.integers(len(self._bandwidths))]
        self._session = session = builder.build("virtual", bandwidth, self._settings)
        assert isinstance(session.algorithm, PolicyAdapter)
        self._adapter, emulation = session.algorithm, Emulation([session], by_size=True)
        self._player, self._actions = emulation.players[0], virtual.actions(self._files, emulation)
        self._played: dict[int, Played] = {}
        self._unrewarded = session.viewer.segments[0]
        self._last_db: float | None = None
        self._charged_bytes = self._viewed_qoe = 0.0
        self._advance()
        return self._observation, {name: session.recorder.provenance[name] for name in _INPUTS}

    def step(self, action: Ints) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._situation is None:
            raise gymnasium.error.ResetNeeded("call reset() to begin a session")
        if not self.action_space.contains(np.asarray(action)):
            raise InputError(f"the action is not in {self.action_space}")
        self._player.adopt(
            self._adapter.answer(self._outlook, self._situation, np.array(action, int))
        )
        situation = self._advance()
        stop = situation.segment if situation else self._session.viewer.segments.stop
        info = {} if situation else {"summary": self._session.recorder.run().summary.model_dump()}
        return self._observation, self._reward(stop), situation is None, False, info

    def _advance(self) -> Situation | None:
        self._situation = None
        for _, action in self._actions:
            if not isinstance(action, Outlook):
                self._played[action.segment] = action
                virtual.record(self._files, self._session, action)
            elif isinstance(question := self._adapter.situation(action), Plan):
                self._player.adopt(question)
            else:
                self._outlook, self._situation = action, question
                self._observation = _observed(question)
                break
        return self._situation

    def _reward(self, stop: int) -> float:
        """A segment is rewarded as soon as its downloads are over, which is before it plays."""
        player, index = self._player, self._session.index
        # Bytes are charged as they cross, since the fallback's come long before or after the rest.
        before_bytes, before_qoe = self._charged_bytes, self._viewed_qoe
        self._charged_bytes = player.connections.totals().carried_bytes
        player.schedule(up_to=stop - 1)
        while (segment := self._unrewarded) < min(stop, player.playback.awaited):
            self._view(self._played.get(segment) or player.outcome(segment))
            self._unrewarded += 1
        if self._situation is None and index.keys and index.fallback_bytes is not None:
            # A later step's key frame may have shown as a still in a segment that had its reward.
            self._viewed_qoe, self._last_db = 0.0, None
            for played in self._played.values():
                self._view(played)
        data_qoe = self._qoe.total(size_bytes=self._charged_bytes - before_bytes)
        return self._viewed_qoe - before_qoe + data_qoe

    def _view(self, played: Played) -> None:
        """Add the next segment's QoE, but for its data."""
        scorer, timeline = self._session.recorder.scorer, self._files.package.manifest.timeline
        assert scorer is not None
        scorer.ensure(played.segment, self._files.read)
        seen = scorer.see(played, on_screen(played.shown, played.segment, self._session.index))
        self._viewed_qoe += self._qoe.total(stall_s=played.stall_s)
        if seen and seen.ws_psnr_db is not None:
            self._viewed_qoe += self._qoe.total(
                played_s=timeline.seconds(seen.tracked_frames),
                ws_psnr_db=seen.ws_psnr_db,
                spread_db=seen.spread_db or 0.0,
                switches_db=abs(seen.ws_psnr_db - (self._last_db or seen.ws_psnr_db)),
            )
            self._last_db = seen.ws_psnr_db


def _listed(sources: Source | Sequence[Source]) -> list[Source]:
    listed = [sources] if isinstance(sources, str | PathLike) else list(sources)
    if not listed:
        raise InputError("the environment needs at least one head trace and one link")
    return listed


def _amounts(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(0, np.finfo(np.float32).max, shape)


def _observed(situation: Situation) -> Observation:
    values = {
        "buffer_s": [situation.buffer_s],
        "throughput_mbps": [situation.throughput_bps / 1e6],
        "budget_mbit": [situation.budget_bytes * 8e-6],
        "size_mbit": situation.size_bytes * 8e-6,
        "mse": situation.mse,
        "shares": situation.shares(),
    }
    return {name: np.array(value, np.float32) for name, value in values.items()}
