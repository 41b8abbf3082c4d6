"""Updates a second, on a GPU if there is one. It needs neither Ray nor an emulator."""

import contextlib
import multiprocessing
import time

import torch

from benchmarks.inputs import RACER, random_batches
from benchmarks.measuring import Row
from benchmarks.plain_update import PlainUpdate
from benchmarks.synthetic import Inserters, replay_service
from hotlap_core.config.recipes import resolve
from hotlap_core.transport.broadcast import Subscription
from hotlap_core.transport.connections import wait_for_any
from learner.cuda_graph import GraphedUpdate
from learner.devices import choose_device, describe_device
from learner.learner import Learner
from learner.update import Update, batches_in

_SPELLS, _SPELL_SECONDS, _MOST_SECONDS = 5, 0.7, 120
_CHANGES = {"learning_rate": 1e-5, "priority_exponent": 0.5}


def _in_spells(device, *sides):
    """Each side is a call that returns how many updates it made. The first spell warms up."""
    rates = [[] for _ in sides]
    for _ in range(1 + _SPELLS):
        for side, found in zip(sides, rates, strict=True):
            began, count = time.perf_counter(), 0
            while count < 5 or time.perf_counter() - began < _SPELL_SECONDS:
                count += side()
                if time.perf_counter() - began > _MOST_SECONDS:
                    raise TimeoutError("The learner is given no batches.")
            if device != "cpu":
                torch.cuda.synchronize()
            found.append(count / (time.perf_counter() - began))
    return [each[1:] for each in rates]


def _repeating(update, size, device):
    fields = random_batches(0, 1, size)
    batch = batches_in({name: torch.from_numpy(each).to(device) for name, each in fields.items()})[
        0
    ]
    return lambda: update(batch) is not None


def _fast(settings, architecture, device):
    update = Update(settings, architecture, device)
    step = update if device == "cpu" else GraphedUpdate(update)
    return _repeating(step, settings.batch_size, device)


def _play_the_actors(plan):
    inserters = Inserters(plan, 16)
    subscription = Subscription(plan.endpoints.weights, plan.architecture)
    while True:
        wait_for_any(0.1, *inserters.connections, subscription.connection)
        inserters.tick()
        subscription.poll()


def _fed(settings, architecture, device):
    with replay_service(architecture, **vars(settings)) as (plan, _):
        actors = multiprocessing.get_context("spawn").Process(target=_play_the_actors, args=[plan])
        actors.start()
        try:
            with contextlib.closing(Learner(plan.model_copy(update={"device": device}))) as learner:

                def learn():
                    before = learner.updates
                    learner.tick(0.01)
                    return learner.updates - before

                return _in_spells(device, learn, _fast(settings, architecture, device))
        finally:
            actors.kill()
            actors.join()


def updates():
    device = choose_device("auto")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    on_gpu, where = device != "cpu", "GPU" if device != "cpu" else "One core's"
    for size in (32, 256) if on_gpu else (32,):
        settings = resolve({}, {"recipe": "nature", "batch_size": size} | _CHANGES)
        for network in ("small", "nature", "original"):
            architecture = RACER.model_copy(update={"network": network})
            plain = PlainUpdate(Update(settings, architecture, device).online, settings)
            sides = _fast(settings, architecture, device), _repeating(plain, size, device)
            ours, theirs = _in_spells(device, *sides)
            target = 5 if on_gpu and size == 32 and network != "small" else None
            work = f"{where} updates/s, `{network}`, batch {size}"
            yield Row(work, ours, "Plain PyTorch", theirs, target)
        fed, alone = _fed(settings, RACER.model_copy(update={"network": "nature"}), device)
        work = f"{where} updates/s, `nature`, batch {size}, fed by the replay"
        yield Row(work, fed, "A batch on the device", alone, 0.75 if on_gpu else None)
    yield f"The updates ran on {describe_device('auto', device)}."
