"""Transfers over a link, with no player. A size here is that of the response, with its headers."""

import math

from tilecast.network.connections import H2_REQUEST_BYTES, REQUEST_BYTES, Connections
from tilecast.network.link import Transfer
from tilecast.network.network import Network
from tilecast.traces.profiles import parse_profile

PACKET = 1448  # of its 1,500 bytes
FAST = parse_profile("12M")


def connect(capacity, rtt_s, limit, protocol="http1", queue_s=60, **conditions):
    network = Network(capacity, rtt_s, limit, False, protocol, queue_s, **conditions)
    link = network.link()
    return link, Connections(link, limit, network.is_multiplexed)


def send(connections, size_bytes=None):
    connections.send(transfer := Transfer())
    if size_bytes:
        request_bytes = H2_REQUEST_BYTES if connections.is_multiplexed else REQUEST_BYTES
        link = connections.link
        link.answer(transfer, size_bytes + request_bytes - link.header_bytes)
    return transfer


def ended_by(connections, time_s):
    connections.link.advance(time_s)
    return [(each, each.received_bytes) for each in connections.collect()]


def arrivals_s(capacity, rtt_s, limit, sizes_bytes, protocol="http1", **conditions):
    _, connections = connect(capacity, rtt_s, limit, protocol, **conditions)
    waiting, sent = list(sizes_bytes), []
    while waiting or connections.free < limit:
        while waiting and connections.free:
            sent.append(send(connections, waiting.pop(0)))
        ended_by(connections, math.inf)
    return [each.ended_s for each in sent]
