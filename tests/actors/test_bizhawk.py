"""Launching EmuHawk, and what happens when it or its parent goes wrong."""

import contextlib
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import PureWindowsPath

import numpy as np
import psutil
import pytest

from actors.actor import Actor
from actors.emulators import bizhawk as bridge
from actors.emulators.base import EmulatorLost
from actors.emulators.bizhawk import BRIDGE, BizHawk, decode_picture, launched
from actors.emulators.bizhawk_install import Install, find_install
from actors.emulators.comm_socket import CommSocket
from actors.games.registry import open_environment
from actors.policy import Policy
from actors.rollout import Rollout
from benchmarks.host import is_alive, wait_for
from benchmarks.inputs import RACER, make_plan
from hotlap_core.config.settings import Settings
from hotlap_core.errors import RunError, UserError
from hotlap_core.storage.held_files import patiently
from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import (
    FIRST,
    MIDDLE,
    TRUNCATED,
    Grant,
    Heartbeat,
    Weights,
    WeightsWanted,
)
from learner.torch_network import QNetwork
from tests.emuhawk_host import make_install, write_emuhawk, write_script
from tests.hotlap.commands import emuhawks
from tests.support import ROM
from tests.systems import wine_lacks


def start(folder):
    return contextlib.closing(BizHawk(find_install(folder), ROM.read_bytes(), {}))


def our_processes():
    return set(filter(is_alive, psutil.Process().children(recursive=True)))


def test_closing_leaves_no_process_and_nothing_of_the_users_is_written(bizhawk):
    def users_files():
        return {path for path in bizhawk.rglob("*") if "EmuHawkMono_last" not in path.name}

    processes, files = our_processes(), users_files()
    with start(bizhawk) as emulator:
        emulator.hold((), 1)
        started = our_processes() - processes
    assert len(started) >= 2
    wait_for(lambda: not any(map(is_alive, started)), seconds=10)
    assert users_files() == files


def test_an_emulator_outlives_the_thread_that_started_it(bizhawk):
    with contextlib.ExitStack() as stack:
        made = []
        thread = threading.Thread(target=lambda: made.append(stack.enter_context(start(bizhawk))))
        thread.start()
        thread.join()
        assert made[0].hold((), 60)[0].any()


def test_not_even_a_frozen_emulator_outlives_kill_9_of_its_parent(bizhawk, tmp_path):
    code = (
        "import gymnasium, hotlap, sys;"
        "kept = gymnasium.make('hotlap/Racer-v0', bizhawk=sys.argv[1]); print(flush=True); input()"
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.ExitStack() as stack,
    ):
        patch.setenv("TMPDIR", str(tmp_path))
        command = [sys.executable, "-c", code, bizhawk]
        parent = stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1))
        parent.stdout.readline()
        started = psutil.Process(parent.pid).children(recursive=True)
        [emulator] = emuhawks(started)
        emulator.suspend()
        parent.kill()
    wait_for(lambda: not any(map(is_alive, started)), seconds=10)


def test_the_script_leaves_by_itself_when_the_link_goes(bizhawk):
    with launched(find_install(bizhawk), ROM.read_bytes(), BRIDGE) as (connection, *_):
        connection.receive()
        [emulator] = emuhawks(our_processes())
        connection.close()
        wait_for(lambda: not is_alive(emulator), seconds=10)


def test_a_lua_error_arrives_as_a_message(bizhawk):
    with start(bizhawk) as emulator, pytest.raises(EmulatorLost, match="no such state"):
        emulator.load(99)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("PROTOCOL = 2", "PROTOCOL = 1", UserError, "protocol 1, not 2"),
        ("HOTLAP_SECRET", "TERM", EmulatorLost, "other than our EmuHawk"),
        ("gameinfo.getromhash()", '"ABC"', UserError, "did not load the ROM"),
    ],
)
def test_the_handshake_checks(host_folder, tmp_path, monkeypatch, old, new, error, message):
    (tmp_path / "bridge.lua").write_text(BRIDGE.read_text().replace(old, new))
    monkeypatch.setattr(bridge, "BRIDGE", tmp_path / "bridge.lua")
    with pytest.raises(error, match=message):
        start(host_folder)


def test_the_raw_picture_equals_the_png_that_stands_in_for_it(bizhawk, tmp_path, monkeypatch):
    messages = []
    monkeypatch.setattr(
        bridge, "decode_picture", lambda each: messages.append(each) or decode_picture(each)
    )

    def pictures():
        with start(bizhawk) as emulator:
            return np.stack([emulator.hold(["Start"], 30)[0] for _ in range(4)])

    raw = pictures()
    assert messages[-1].startswith(b"256 224 ")
    (tmp_path / "bridge.lua").write_text(BRIDGE.read_text().replace("NetworkingHelpers", "Gone"))
    monkeypatch.setattr(bridge, "BRIDGE", tmp_path / "bridge.lua")
    assert np.array_equal(pictures(), raw)
    assert messages[-1].startswith(b"\x89PNG")
    assert (raw[..., 0] != raw[..., 2]).any()


@pytest.mark.parametrize("message", [b"256 224 abc", b"0 0 ", b"1 1 abcd", b"\x89PNG", b""])
def test_a_damaged_picture_is_a_fault_of_the_emulator(message):
    with pytest.raises(EmulatorLost, match="damaged picture"):
        decode_picture(message)


@pytest.mark.parametrize("sent", [b"abc def", b"123456789", b"9999999 ", b" ", b"-1 "])
def test_what_is_not_a_message_is_refused(sent):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as peer,
        contextlib.closing(CommSocket(server.accept()[0])) as connection,
    ):
        peer.sendall(b"3 a\0c" + sent)
        connection.allow(5)
        assert connection.receive() == b"a\0c"
        with pytest.raises(EmulatorLost, match="not a message"):
            connection.receive()


@pytest.mark.parametrize("version", ["2.10", "2.11.1"])
def test_the_version_is_read_from_the_folder(host_folder, tmp_path, version):
    assert find_install(make_install(tmp_path, version) / "EmuHawk.exe").version == version


@pytest.mark.parametrize("version", ["2.8", "2.9.1"])
def test_an_old_bizhawk_is_refused(tmp_path, version):
    with pytest.raises(UserError, match=rf"{version} is too old.*Install 2\.10"):
        find_install(make_install(tmp_path, version))


@pytest.mark.parametrize(("present", "package"), [("Xvfb", "mono-complete"), ("mono", "xvfb")])
@wine_lacks("Mono and Xvfb, which only Linux needs")
def test_a_missing_program_is_named_with_its_package(tmp_path, monkeypatch, present, package):
    write_script(tmp_path / present, "")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=f"apt install {package}"):
        find_install(make_install(tmp_path / "BizHawk"))


def test_windows_runs_the_program_itself():
    folder, private = PureWindowsPath("C:/Biz Hawk"), PureWindowsPath("C:/t")
    command = Install(folder, "2.10", windows=True).command(
        private / "c.ini", 5000, private / "b.lua", private / "g.sfc"
    )
    assert subprocess.list2cmdline(command) == (
        r'"C:\Biz Hawk\EmuHawk.exe" --config=C:\t\c.ini --socket_ip=127.0.0.1 --socket_port=5000 '
        r"--lua=C:\t\b.lua C:\t\g.sfc"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('no Lua here'); raise SystemExit(3)", "status 3.*no Lua here"),
        ("import time; time.sleep(60)", "did not connect"),
    ],
)
def test_a_start_that_fails_gives_its_cause(host_folder, tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(bridge, "START_SECONDS", 2)
    write_emuhawk(make_install(tmp_path), body)
    with pytest.raises(EmulatorLost, match=message):
        start(tmp_path)


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_a_lost_emulator_truncates_the_episode_and_is_replaced(bizhawk, monkeypatch, fault):
    settings = Settings(emulator="bizhawk", bizhawk=bizhawk)
    with contextlib.closing(open_environment(settings)) as environment:
        rollout = Rollout(environment, Policy(RACER), [0])
        rollout.play(3, epsilon=1, stop_after_episode=False)
        [emulator] = emuhawks(our_processes())
        getattr(emulator, fault)()
        with monkeypatch.context() as patch:
            patch.setattr(bridge, "CALL_SECONDS", 1)
            with pytest.raises(EmulatorLost):
                rollout.play(3, epsilon=1, stop_after_episode=False)
        assert not is_alive(emulator)
        rollout.truncate()
        rollout.play(1, epsilon=1, stop_after_episode=False)
    chunk = rollout.take_chunk()
    assert chunk["marks"].tolist() == [FIRST, MIDDLE, MIDDLE, TRUNCATED, FIRST, MIDDLE]
    assert [episode.steps for episode in chunk["episodes"]] == [3]


def test_a_crash_loop_stops_the_actor_with_the_first_error(host_folder, tmp_path):
    folder = shutil.copytree(host_folder, tmp_path / "BizHawk")
    plan = make_plan(tmp_path, emulator="bizhawk", bizhawk=folder)
    with contextlib.ExitStack() as stack:
        replay, learner, actor = (
            stack.enter_context(contextlib.closing(each))
            for each in (
                Connection(plan.endpoints.chunks, Heartbeat, listen=True),
                Connection(plan.endpoints.weights, WeightsWanted, listen=True),
                Actor(plan, "actor-0"),
            )
        )
        actor.tick()
        weights = Weights(incarnation=1, version=0, arrays=QNetwork(RACER).arrays())
        learner.send(weights, next(learner.receive()).sender)
        actor.tick()
        grant = Grant(incarnation=1, until_step=64, env_steps=0, episodes=0, rank=0, actors=1)
        replay.send(grant, next(replay.receive()).sender)
        emuhawks(our_processes())[0].kill()
        patiently(lambda: write_emuhawk(folder, "raise SystemExit(3)"))
        for _ in range(4):
            actor.tick()
        with pytest.raises(RunError, match="The first time: EmuHawk closed its connection"):
            actor.tick()
