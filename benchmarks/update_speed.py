"""Updates a second on a batch that is already on the device. It needs neither Ray nor an emulator.

python -m benchmarks.update_speed [DEVICE]
"""

import statistics
import sys
import time

import torch

from hotlap_core.settings import Settings
from learner.cuda_graph import GraphedUpdate
from learner.devices import choose_device, describe_device
from learner.update import Batch, Update
from tests.learner.plain import PlainUpdate
from tests.support import RACER, random_batches


def updates_per_second(update, batch, device):
    """The median of five half-second spells."""
    rates = []
    for _ in range(6):
        began, count = time.perf_counter(), 0
        while count < 5 or time.perf_counter() - began < 0.5:
            update(batch)
            count += 1
        if device != "cpu":
            torch.cuda.synchronize()
        rates.append(count / (time.perf_counter() - began))
    return statistics.median(rates[1:])


def main(device):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print(f"{describe_device('auto', device)}, torch {torch.__version__}\n")
    print("| Network | Batch | Plain PyTorch | Hotlap | Ratio |\n|---|---:|---:|---:|---:|")
    for size in (32,) if device == "cpu" else (32, 256):
        fields = random_batches(0, 1, size)
        batch = Batch(*(torch.from_numpy(fields[name][0]).to(device) for name in Batch._fields))
        for network in ("small", "nature", "original"):
            settings = Settings(learning_rate=1e-5)
            update = Update(settings, RACER.model_copy(update={"network": network}), device)
            plain = updates_per_second(PlainUpdate(update.online, settings), batch, device)
            step = update if device == "cpu" else GraphedUpdate(update)
            ours = updates_per_second(step, batch, device)
            print(f"| {network} | {size} | {plain:,.0f} | {ours:,.0f} | {ours / plain:.1f} |")


if __name__ == "__main__":
    main(choose_device(sys.argv[1] if sys.argv[1:] else "auto"))
