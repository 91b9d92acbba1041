"""The CMCD headers (CTA-5004) of a player's requests."""

import secrets
from itertools import chain

from tilecast.client.buffer import Fetch
from tilecast.client.player import Player
from tilecast.client.session import Session
from tilecast.dash import cmcd
from tilecast.dash.package import MANIFEST


class Reporter:
    def __init__(self, session: Session, player: Player) -> None:
        self._session = session
        self._player = player
        self._id = secrets.token_hex(8)  # shorter than a UUID, as every request pays for it
        manifest = session.package.manifest
        streams = *chain(*manifest.tiles), *manifest.whole, *manifest.bases, manifest.spare
        self._initializations = {each.initialization for each in streams if each}
        self._stalled_s = 0.0

    def headers(self, fetch: Fetch) -> dict[str, str]:
        playback, now_s = self._player.playback, self._player.now_s
        stalled_s = playback.stalled_s(now_s)
        was_starved, self._stalled_s = stalled_s > self._stalled_s, stalled_s
        is_waiting = not playback.buffer_s(now_s)
        request: dict[str, cmcd.Value] = {"su": is_waiting}
        if fetch.stream:
            # The standard has both rounded to hundreds.
            request["bl"] = 100 * round(playback.buffer_s(now_s) * 10)
            request["mtp"] = 100 * round(self._player.rate_bps / 1e5)
        status: dict[str, cmcd.Value] = {"bs": was_starved}
        about: dict[str, cmcd.Value] = {"sid": self._id}
        if fetch.path == MANIFEST:
            about |= {"sf": "d", "st": "v"}
        texts = map(cmcd.written, [self._object(fetch), request, about, status])
        return {name: text for name, text in zip(cmcd.HEADERS, texts, strict=True) if text}

    def _object(self, fetch: Fetch) -> dict[str, cmcd.Value]:
        if fetch.stream is None:
            kind = "i" if fetch.path in self._initializations else "o"
            return {"ot": "m" if fetch.path == MANIFEST else kind}
        return {
            "br": round(fetch.stream.bandwidth_bps / 1000),
            "d": round(1000 * self._session.timeline.length_s(fetch.segment)),
            "ot": "v",
        }
