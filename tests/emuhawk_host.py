"""Stands in for EmuHawk: real Lua 5.4 on the real snes9x core, in its own process on a real socket.

It has the calls that our scripts use, and the habits of the real program that a bridge must
survive. Each is marked "trap".
"""

import hashlib
import io
import json
import os
import shlex
import socket
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from lupa import lua54
from PIL import Image

from actors.emulators.snes9x import Snes9x
from hotlap_core.processes.system import WINDOWS

VERSION = "2.10"
# The .NET objects behind `luanet`. Traps: a type is nil until its assembly is loaded, and the
# socket's SendBytes works only once, unless it is called by reflection.
LUANET = b"""
local new_bytes, copy, video_buffer, send = ...
local function arrays(new)
  return setmetatable({}, { __index = function(_, length) return new(length) end })
end
local sent, socket = false, {}
local method = { Invoke = function(_, _, arguments) return send(arguments[0]) end }
function socket.SendBytes(_, bytes) assert(not sent) sent = true return send(bytes) end
function socket.GetType()
  return { GetMethod = function(_, name) return name == "SendBytes" and method or nil end }
end
local core = setmetatable({ GetVideoBuffer = function() return (video_buffer()) end }, {
  __index = function(_, name)
    local _, height, width = video_buffer()
    return ({ BufferWidth = width, BufferHeight = height })[name]
  end,
})
local window = { Emulator = core, NetworkingHelpers = { Item3 = socket } }
local types = {
  ["System.Buffer"] = { BlockCopy = copy },
  ["System.Byte"] = arrays(new_bytes),
  ["System.Object"] = arrays(function() return {} end),
  ["System.Text.Encoding"] = { ASCII = { GetBytes = function(_, text) return text end } },
}
luanet = { import_type = function(name) return types[name] end }
function luanet.load_assembly(name)
  types[name .. ".Application"] = { OpenForms = { MainForm = window } }
end
"""


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_emuhawk(folder, source):
    """Makes this Python what starts when the BizHawk in the folder does."""
    if WINDOWS:
        from tests.systems import write_program

        write_program(folder / "EmuHawk", source)
    else:
        command = shlex.join([sys.executable, "-c", source])
        write_script(folder / "EmuHawkMono.sh", f'exec {command} "$@"')


def make_install(folder, version=VERSION):
    (folder / "dll").mkdir(parents=True)
    (folder / "EmuHawk.exe").touch()
    resource = f"FileVersion\0\0{version}.0.0\0ProductVersion\0{version}+dd232820\0"
    (folder / "dll" / "BizHawk.Common.dll").write_bytes(resource.encode("utf-16-le"))
    write_emuhawk(folder, f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')")
    return folder


def hang(reason):
    """Trap: a failure opens a dialog, or ends only the script, and the process lives on."""
    print(reason, flush=True)
    time.sleep(3600)


def block_copy(source, start, target, offset, count):
    memoryview(target)[offset : offset + count] = source[start : start + count]


class Host:
    def __init__(self, rom, port):
        self.rom, self.core, self.states = rom, Snes9x(rom, {}), {}
        self.buttons, self.picture = (), np.zeros((224, 256, 3), np.uint8)
        self.past_first_frame = False
        # Trap: Nagle's algorithm is left on.
        self.socket = socket.create_connection(("127.0.0.1", port))

    def send_bytes(self, data):
        try:
            self.socket.sendall(data)
        except OSError:
            return -1
        return len(data)

    def send(self, payload):
        return self.send_bytes(b"%d %b" % (len(payload), payload))

    def video_buffer(self):
        """Traps: it is longer than the picture, and its fourth bytes mean nothing."""
        height, width, _ = self.picture.shape
        pixels = np.full((2 * height, width, 4), 99, np.uint8)
        pixels[:height, :, :3] = self.picture[..., ::-1] | 7
        return pixels.data.cast("B"), height, width

    def send_text(self, text):
        return self.send(text.decode(errors="replace").encode())  # trap: text only

    def send_picture(self):
        image = io.BytesIO()
        # Trap: five bits of colour are widened differently from stable-retro.
        Image.fromarray(self.picture | 7).save(image, "PNG", compress_level=1)
        self.send(image.getvalue())

    def receive(self):
        prefix = b""
        try:
            while (byte := self.socket.recv(1)) != b" ":
                prefix += byte  # trap: after an orderly close, or a second reset, this spins
            return self.socket.recv(int(prefix), socket.MSG_WAITALL)
        except ConnectionResetError:
            return b""

    def set_buttons(self, buttons, player):
        self.buttons = [name.decode() for name, down in buttons.items() if down and player == 1]

    def advance(self):
        # Trap: it starts at frame 0, where the core here has run a frame already.
        if self.past_first_frame:
            # Trap: Left wins over Right, where snes9x alone lets Right win.
            beaten = {"Right"} if "Left" in self.buttons else set()
            self.picture, _ = self.core.hold(set(self.buttons) - beaten, 1)
        self.past_first_frame = True
        self.buttons = ()  # trap: input lasts one frame

    def save_core(self):
        name = os.urandom(8).hex().encode()
        self.states[name] = self.core.save()
        return name

    def save_file(self, path, _quiet):
        with zipfile.ZipFile(path.decode(), "w") as archive:
            archive.writestr("BizVersion.txt", f"Version {VERSION}\n")
            archive.writestr("Core.bin", self.core.save())

    def load_file(self, path, _quiet):
        with zipfile.ZipFile(path.decode()) as archive:
            if archive.read("BizVersion.txt").split()[1] != VERSION.encode():
                hang("This state is from another version")
            if not archive.read("Core.bin").startswith(b"#!s9x"):
                hang("This state is from another core")
            self.core.load(archive.read("Core.bin"))
        return True

    def libraries(self):
        """Trap: as in EmuHawk, a call with an argument too many is an error."""
        return {
            "comm": {
                "socketServerSend": self.send_text,
                "socketServerScreenShot": self.send_picture,
                "socketServerResponse": self.receive,
            },
            "emu": {"frameadvance": self.advance},
            "gameinfo": {"getromhash": lambda: hashlib.sha1(self.rom).hexdigest().upper().encode()},
            "joypad": {"set": self.set_buttons},
            "mainmemory": {
                "read_u8": lambda address: self.core.read_words(address, 1)[0] & 0xFF,
                "read_u16_le": lambda address: self.core.read_words(address, 1)[0],
            },
            "memorysavestate": {
                "savecorestate": self.save_core,
                # Trap: the picture stays as it was.
                "loadcorestate": lambda name: self.core.load(self.states[name]),
            },
            "savestate": {"save": self.save_file, "load": self.load_file},
        }


def main(*arguments):
    *flags, rom = arguments
    options = dict(flag.removeprefix("--").split("=", 1) for flag in flags)
    if options.keys() != {"config", "socket_ip", "socket_port", "lua"}:
        hang("Unknown flag")
    config = json.loads(Path(options["config"]).read_text())
    quiet = {"LastWrittenFrom": VERSION, "SoundOutputMethod": 3, "SkipSuperuserPrivsCheck": True}
    if not quiet.items() <= config.items():
        hang("A dialog is open")
    if not WINDOWS:
        if "DISPLAY" not in os.environ:
            sys.exit("Could not open display")
        # Trap: it listens on a Unix socket in the temporary folder, whose path must be short.
        pipe = Path(tempfile.gettempdir(), f"CoreFxPipe_bizhawk-pid-{os.getpid()}-IPCKeyInput")
        socket.socket(socket.AF_UNIX).bind(str(pipe))
    host = Host(Path(rom).read_bytes(), int(options["socket_port"]))
    lua = lua54.LuaRuntime(encoding=None, unpack_returned_tuples=True)
    lua.execute(LUANET, bytearray, block_copy, host.video_buffer, host.send_bytes)
    for library, calls in host.libraries().items():
        lua.globals()[library.encode()] = lua.table_from({k.encode(): v for k, v in calls.items()})
    try:
        lua.execute(Path(options["lua"]).read_bytes())
    except lua54.LuaError as error:
        hang(error)
    hang("The script has ended")


if __name__ == "__main__":
    main(*sys.argv[1:])
