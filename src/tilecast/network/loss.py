"""Which packets a link loses at random."""

from random import Random


class RandomLoss:
    """Loses one packet, at a random place, from each run of 1/`share` packets.

    Independent draws would lose as many on average, but a short session would depend more on luck.
    """

    def __init__(self, share: float, seed: int) -> None:
        self._share, self._random = share, Random(seed)
        self._packets = self._lost = 0
        self._next = self._random.random() / share

    def last_lost(self, packets: int) -> int:
        """The place, from 1, of the last one that is lost among the next packets. 0 if none is."""
        before, place = self._packets, 0
        self._packets += packets
        while self._next < self._packets:
            place = int(self._next) - before + 1
            self._lost += 1
            self._next = (self._lost + self._random.random()) / self._share
        return place
