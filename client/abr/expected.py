"""Tilecast's policy: the least expected viewport distortion for what the link can bring in time.

The constants were tuned on training viewers and logs. docs/policies.md has the method.
"""

from typing import NamedTuple

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.abr.interface import Scheduler, decodable
from tilecast.client.abr.investment import appraise_keys
from tilecast.client.player.outlook import Outlook, Plan
from tilecast.jit import compiled
from tilecast.solvers.deadlines import NOTHING, pack

HORIZON_S = 2.0
# A doubtful tile often proves unneeded before its turn comes, so shares are raised to this power.
SHARPNESS = 1.4
LEAST_SHARE = 1e-3  # spread over the sphere, so that spare capacity covers any turn of the head
# More will be known of a later segment, so it has less claim on the link, for each second.
DISCOUNT = 0.4
GRACE_S = 0.1  # a tile that is this late loses little, and was chosen with a newer pose
MARGIN_S = 0.3  # with no fallback, a late tile is a stall
LATE_WINDOW_S = 0.25  # how much of the link a segment that is already playing may claim
SPARE_DECODING = 1.25  # with less than this many times all tiles, the decoders limit the plan
QUEUE_S = 0.15  # the work that is kept waiting for such decoders
TILES_SHARE = 0.8  # of the link, in the long run; the fallback and key frames take the rest
THRIFT = 0.5  # a request that is worth less than this share of a byte's usual price is not made
PATIENCE = 0.5  # a transfer is abandoned when its rest is worth this share of the alternative


class _Pace(NamedTuple):
    bytes_per_s: float
    rtt_s: float
    connections: float
    decoders: float
    lateness: float
    lead_s: float
    has_fallback: bool
    may_skip: bool


@compiled()
def _pace(values: Floats) -> _Pace:
    """It comes as an array, which Numba takes far faster than a named tuple."""
    bytes_per_s, rtt_s, connections, decoders, lateness, lead_s, has_fallback, may_skip = values
    return _Pace(
        bytes_per_s, rtt_s, connections, decoders, lateness, lead_s, has_fallback > 0, may_skip > 0
    )


class Expected(Scheduler):
    def __init__(self, lead_s: float = 0.0) -> None:
        self._lead_s, self._price = lead_s, 0.0
        self.horizon_s = HORIZON_S + lead_s

    def plan(self, outlook: Outlook) -> Plan:
        lead_s = self._lead_s if outlook.starts_s.item(0) <= 0 else 0.0  # none before start-up
        pace = (
            *(outlook.rate_bps / 8, outlook.rtt_s, outlook.connections, outlook.decoder_count),
            *(outlook.lateness, lead_s, outlook.has_fallback, outlook.may_skip),
        )
        loads = outlook.starts_s, outlook.reserved_bytes, outlook.queued_s, np.array(pace, float)
        gain, cost_s, keeping, seen, at_hand = _appraise(
            *(outlook.size_bytes, outlook.mse, outlook.held, outlook.coming),
            *(outlook.left_bytes, outlook.decode_s, outlook.edges_s, outlook.shares),
            *loads,
        )
        if lead_s:
            gain[(outlook.starts_s[:-1] < lead_s) & at_hand.any(axis=1)] = 0
        is_decoder_bound = outlook.may_skip and outlook.decoders < SPARE_DECODING * gain.shape[1]
        if is_decoder_bound:
            gain[2:] = 0  # these could not be decoded yet, and would be chosen from an old pose
            gain[~_decodable(outlook, seen, at_hand)] = 0
        own_bytes = self._update_price(outlook, seen)
        if outlook.keys:
            key_gain, key_cost_s = appraise_keys(
                outlook, own_bytes, at_hand, SHARPNESS, self._price
            )
            gain, cost_s = _with_keys(gain, key_gain, 0.0), _with_keys(cost_s, key_cost_s, 1.0)
        # If every tile is needed, they may leave so little room that the price is no guide.
        least = THRIFT * self._price * outlook.rate_bps / 8 * outlook.may_skip
        requests, abandon = _choose(gain, cost_s, keeping, at_hand, least, *loads)
        if is_decoder_bound and outlook.has_started:
            requests = _just_in_time(requests, outlook)
        return Plan(requests.tolist(), abandon.tolist())

    def _update_price(self, outlook: Outlook, seen: Floats) -> Ints:
        """Price a byte by the next segment; the last one keeps its price as it plays.

        Returns the sizes without key frames, which few segments have to pay for.
        """
        own_bytes, keys = outlook.size_bytes, outlook.keys
        if keys:
            own_bytes = own_bytes - keys.missing_bytes.take(keys.levels, axis=2)
        if (row := int(outlook.has_started)) < len(seen):
            length_s = outlook.starts_s.item(row + 1) - outlook.starts_s.item(row)
            room_bytes = TILES_SHARE * length_s * outlook.rate_bps / 8
            self._price = _usual_price(
                seen[row], outlook.mse[row], own_bytes[row], room_bytes, outlook.may_skip
            )
        return own_bytes


def _decodable(outlook: Outlook, seen: Floats, at_hand: Bools) -> Bools:
    """The tiles that are most worth decoding, beside those that are at hand."""
    merit = np.where(at_hand, -np.inf, seen * (outlook.mse[..., -1] - outlook.mse[..., 0]))
    return at_hand | decodable(merit, outlook.decoders - at_hand.sum(axis=1, keepdims=True))


def _just_in_time(requests: Ints, outlook: Outlook) -> Ints:
    """Only enough to keep the decoders busy, since a newer pose can't change their queue."""
    is_coming = outlook.coming[:2] < outlook.held[:2]
    work_s = outlook.queued_s[:2][-1] + outlook.decode_s[:2, :, 0][is_coming].sum()
    segments, tiles, qualities = requests.T
    is_tile = qualities < outlook.decode_s.shape[2]
    costs_s = outlook.decode_s[segments, tiles, qualities * is_tile] * is_tile
    before_s = (work_s + costs_s.cumsum() - costs_s) / outlook.decoder_count
    return requests[before_s < outlook.rtt_s + QUEUE_S]


@compiled()
def _appraise(
    size_bytes: Ints,
    mse: Floats,
    held: Ints,
    coming: Ints,
    left_bytes: Floats,
    decode_s: Floats,
    edges_s: Floats,
    shares: Floats,
    starts_s: Floats,
    reserved_bytes: Floats,
    queued_s: Floats,
    values: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Bools]:
    """The distortion that each request would remove, and the link's time that it would take.

    Also, for each tile: what the rest of its transfer removes for each second, how much of it is
    expected to be seen, and whether it has arrived or is on its way.
    """
    segments, tiles, qualities = size_bytes.shape
    pace, at_hand = _pace(values), np.empty(held.shape, np.bool_)
    curves = _seen_so_far(edges_s, shares)
    gain, cost_s = np.zeros(size_bytes.shape), np.ones(size_bytes.shape)
    keeping, seen = np.full(held.shape, np.inf), np.zeros(held.shape)
    first_byte_s = pace.rtt_s + reserved_bytes[0] / pace.bytes_per_s
    for segment in range(segments):
        start_s, end_s = starts_s[segment], starts_s[segment + 1]
        weight = DISCOUNT ** max(0.0, start_s - pace.lead_s - (end_s - start_s))
        first, last = _slot_of(max(start_s, 0.0), edges_s), _slot_of(end_s, edges_s)
        for tile in range(tiles):
            errors, curve = mse[segment, tile], curves[tile]
            by_end = _at(last, curve)
            seen[segment, tile] = by_end - _at(first, curve)
            have = min(held[segment, tile], coming[segment, tile])
            at_hand[segment, tile] = have < qualities
            for quality in range(min(have + 1, held[segment, tile], qualities)):
                if quality < have:
                    flow_s = size_bytes[segment, tile, quality] / pace.bytes_per_s
                    arrival_s = first_byte_s + flow_s
                else:
                    arrival_s = flow_s = left_bytes[segment, tile] / pace.bytes_per_s
                share, arrival_s = seen[segment, tile], max(arrival_s, queued_s[0] / pace.decoders)
                # With nothing to show in its place, playback waits for it, and none is missed.
                if arrival_s > start_s and (pace.has_fallback or have < qualities):
                    shows_s = min(start_s + (arrival_s - start_s) * pace.lateness, end_s)
                    share = by_end - _at(_slot_of(shows_s, edges_s), curve)
                if quality < have:
                    gain[segment, tile, quality] = weight * share * (errors[have] - errors[quality])
                    # Small tiles are held up by round trips or decoders, large ones by the link.
                    turn_s = (flow_s + pace.rtt_s) / pace.connections
                    cost_s[segment, tile, quality] = max(
                        flow_s, turn_s, decode_s[segment, tile, quality] / pace.decoders
                    )
                elif flow_s > 2 * pace.rtt_s:  # to abandon costs what is in flight, and a handshake
                    removed = weight * share * (errors[held[segment, tile]] - errors[quality])
                    keeping[segment, tile] = removed / (flow_s - pace.rtt_s)
    return gain, cost_s, keeping, seen, at_hand


@compiled()
def _usual_price(
    seen: Floats, mse: Floats, size_bytes: Ints, room_bytes: float, may_skip: bool
) -> float:
    """The distortion that one more byte would remove, if a segment had this room to itself."""
    gain, cost = np.empty((1, *size_bytes.shape)), np.empty((1, *size_bytes.shape))
    for tile, quality in np.ndindex(size_bytes.shape):
        gain[0, tile, quality] = seen[tile] * (mse[tile, -1] - mse[tile, quality])
        cost[0, tile, quality] = size_bytes[tile, quality]
    return pack(gain, cost, np.full(1, room_bytes), np.full((1, len(seen)), not may_skip), 0.0)[2]


@compiled()
def _with_keys(of_tiles: Floats, of_keys: Floats, blank: float) -> Floats:
    """Each tile's key frame becomes one more item, whose options are its levels."""
    segments, tiles, qualities = of_tiles.shape
    items = np.full((segments, 2 * tiles, qualities), blank)
    items[:, :tiles], items[:, tiles:, : of_keys.shape[2]] = of_tiles, of_keys
    return items


@compiled()
def _choose(
    gain: Floats,
    cost_s: Floats,
    keeping: Floats,
    at_hand: Bools,
    least: float,
    starts_s: Floats,
    reserved_bytes: Floats,
    queued_s: Floats,
    values: Floats,
) -> tuple[Ints, Ints]:
    """The requests that fit before their deadlines, and the transfers to abandon."""
    pace, room_s = _pace(values), np.empty(len(gain))
    slack_s = (GRACE_S if pace.has_fallback else -MARGIN_S) - pace.lead_s - pace.rtt_s
    for segment in range(len(gain)):
        taken_s = max(reserved_bytes[segment] / pace.bytes_per_s, queued_s[segment] / pace.decoders)
        room_s[segment] = max(
            starts_s[segment] + slack_s - taken_s, LATE_WINDOW_S * pace.has_fallback
        )
    tiles, required = at_hand.shape[1], np.zeros(gain.shape[:2], np.bool_)
    required[:, :tiles] = ~(at_hand | pace.may_skip)
    chosen, worth, price = pack(gain, cost_s, room_s, required, least)
    requests = _in_order(chosen, worth)
    # A key frame's levels are numbered after the qualities and the fallback.
    for request in requests:
        if request[1] >= tiles:
            request[1], request[2] = request[1] - tiles, request[2] + gain.shape[2] + 1
    return requests, np.argwhere((keeping < PATIENCE * price) & pace.may_skip)


@compiled()
def _seen_so_far(edges_s: Floats, shares: Floats) -> Floats:
    """Each tile's running total of its share at each slot's start, and its share in that slot."""
    slots, tiles = shares.shape
    curves = np.zeros((tiles, slots, 2))
    for tile in range(tiles):
        for slot in range(slots):
            curves[tile, slot, 1] = (
                shares[slot, tile] ** np.float32(SHARPNESS) + LEAST_SHARE / tiles
            )
            if slot:
                added = (edges_s[slot] - edges_s[slot - 1]) * curves[tile, slot - 1, 1]
                curves[tile, slot, 0] = curves[tile, slot - 1, 0] + added
    return curves


@compiled()
def _slot_of(time_s: float, edges_s: Floats) -> tuple[int, float]:
    """The slot, and how far into it the time is."""
    slot = 0
    while edges_s[slot + 1] < time_s:
        slot += 1
    return slot, time_s - edges_s[slot]


@compiled()
def _at(place: tuple[int, float], curve: Floats) -> float:
    return curve[place[0], 0] + place[1] * curve[place[0], 1]


@compiled()
def _in_order(chosen: Ints, worth: Floats) -> Ints:
    """By deadline, and then the best value first: the doubtful tiles wait for a newer pose."""
    requests, count = np.empty((chosen.size, 3), np.int64), 0
    for segment in range(len(chosen)):
        for tile in np.argsort(-worth[segment]):
            if chosen[segment, tile] != NOTHING:
                requests[count, 0], requests[count, 1] = segment, tile
                requests[count, 2], count = chosen[segment, tile], count + 1
    return requests[:count]
