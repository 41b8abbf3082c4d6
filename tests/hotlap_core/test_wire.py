import contextlib

import numpy as np
import pytest

from hotlap_core.links import QUEUE_MESSAGES, Endpoint, Link
from hotlap_core.messages import Chunk, Drain, Heartbeat
from hotlap_core.wire import MalformedMessage, decode, encode
from tests.replay_service.synthetic import ChunkMaker
from tests.support import make_episode

ACCEPTED = {"Chunk": Chunk}


def a_chunk():
    chunk = ChunkMaker(1, np.random.default_rng(0)).make(5)
    return chunk.model_copy(update={"episodes": [make_episode(3000)]})


def test_a_message_survives_the_wire():
    chunk = a_chunk()
    decoded = decode([bytes(frame) for frame in encode(chunk)], ACCEPTED)
    np.testing.assert_equal(decoded.model_dump(), chunk.model_dump())


def test_damaged_frames_decode_or_are_refused_but_never_crash():
    random, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        frames = [bytearray(frame) for frame in encode(a_chunk())]
        frame = frames[random.choice([0, 0, 0, 1, 2])]
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(frame))
            frame[at : at + random.integers(2)] = random.bytes(random.integers(3))
        try:
            assert isinstance(decode(frames[: random.integers(4, 7)], ACCEPTED), Chunk)
        except MalformedMessage:
            refused += 1
    assert 1500 < refused < 3000


def test_arrays_of_objects_are_refused():
    chunk = a_chunk()
    frames = [bytes(frame) for frame in encode(chunk)]
    with pytest.raises(MalformedMessage):
        decode([frames[0].replace(b"|u1", b"|O8"), *frames[1:]], ACCEPTED)


def test_a_link_counts_what_it_does_not_accept_and_its_queue_is_bounded():
    with (
        contextlib.closing(
            Link(Endpoint(local="inproc://link"), Heartbeat, listen=True)
        ) as listener,
        contextlib.closing(Link(Endpoint(local="inproc://link"))) as peer,
    ):
        peer.send(Drain(incarnation=1))
        peer.socket.send(b"noise")
        beat = Heartbeat(incarnation=1, steps_played=0)
        sent = sum(peer.send(beat) for _ in range(10 * QUEUE_MESSAGES))
        assert sent <= 2 * QUEUE_MESSAGES
        assert next(listener.receive()).message == beat
        assert listener.rejected_messages == 2
        assert not listener.send(beat, to=b"nobody")
