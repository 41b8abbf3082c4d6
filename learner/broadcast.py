"""Hands the newest weights to actors.

Each actor keeps one request open. So a late starter is answered at once, and a slow actor has one
version on its way at most and then skips to the newest, without the learner ever waiting.
"""

from hotlap_core.links import Link
from hotlap_core.messages import Weights, WeightsWanted


class Broadcast:
    def __init__(self, link: Link, weights: Weights) -> None:
        self._link = link
        self._weights = weights
        self._waiting: set[bytes] = set()

    def publish(self, weights: Weights) -> None:
        self._weights = weights
        for address in self._waiting:
            self._link.send(weights, address)
        self._waiting.clear()

    def answer_requests(self) -> None:
        for letter in self._link.receive():
            assert isinstance(letter.message, WeightsWanted)
            if letter.message.held == (self._weights.incarnation, self._weights.version):
                self._waiting.add(letter.sender)
            else:
                self._link.send(self._weights, letter.sender)
