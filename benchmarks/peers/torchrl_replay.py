"""TorchRL's Ray replay buffer, prioritized, on the racer's frames: CAPACITY.

Each figure is the best of two layouts, single frames drawn in slices or whole windows of five, and
of one client thread or four. A window is the least that holds a state and the next. As in Hotlap,
one call draws eight batches and another returns their priorities.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from tensordict import TensorDict
from torchrl.data import (
    LazyTensorStorage,
    PrioritizedSampler,
    PrioritizedSliceSampler,
    RayReplayBuffer,
)

from hotlap.launch.ray_host import start_head
from hotlap.launch.ray_launcher import RayHead

_CHUNK, _BATCH, _WINDOW, _SECONDS = 32, 32, 5, 1.5
_FILLING_ROWS, _BATCHES_A_CALL = 500, 8


def _rows(count, *frames):
    fields = {
        "frames": torch.randint(256, (count, *frames, 58, 84), dtype=torch.uint8),
        "action": torch.zeros(count, dtype=torch.int16),
        "reward": torch.zeros(count),
        "done": (torch.arange(count) == count - 1)[:, None],
    }
    return TensorDict(fields, [count])


def _calls_a_second(call):
    def repeat(_):
        count = 0
        while time.perf_counter() - began < _SECONDS:
            call()
            count += 1
        return count

    rates = []
    for threads in (1, 4):
        with ThreadPoolExecutor(threads) as pool:
            began = time.perf_counter()
            rates.append(sum(pool.map(repeat, range(threads))) / (time.perf_counter() - began))
    return max(rates)


def _measure(capacity, sampler, drawn_rows, *frames):
    buffer = RayReplayBuffer(
        storage=partial(LazyTensorStorage, capacity),
        sampler=partial(sampler, capacity, 0.5, 0.5),
        batch_size=(drawn_rows := drawn_rows * _BATCHES_A_CALL),
        remote_config={"num_cpus": 0},
    )
    filling, chunk = _rows(_FILLING_ROWS, *frames), _rows(_CHUNK, *frames)
    for _ in range(capacity // _FILLING_ROWS):
        buffer.extend(filling)

    def draw():
        batch, info = buffer.sample(return_info=True)
        assert batch["frames"].numel() == _BATCHES_A_CALL * _BATCH * _WINDOW * 58 * 84
        buffer.update_priority(info["index"], torch.rand(drawn_rows) + 0.01)

    inserts = _CHUNK * _calls_a_second(lambda: buffer.extend(chunk))
    rates = inserts, _BATCHES_A_CALL * _calls_a_second(draw)
    buffer.close()
    return rates


def main(capacity):
    os.chdir(os.environ["HOME"])
    torch.set_num_threads(1)
    start_head(RayHead(), cpus=1, object_store_bytes=2**29)
    slices = partial(
        PrioritizedSliceSampler,
        slice_len=_WINDOW,
        end_key="done",
        cache_values=True,
        truncated_key=None,
    )
    layouts = {
        "frames": _measure(capacity, slices, _BATCH * _WINDOW),
        "windows": _measure(capacity, PrioritizedSampler, _BATCH, _WINDOW),
    }
    inserts, batches = map(max, zip(*layouts.values(), strict=True))
    print(json.dumps({"inserts": inserts, "batches": batches, "layouts": layouts}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
