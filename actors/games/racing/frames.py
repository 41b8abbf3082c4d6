"""From the emulator's picture to the frame that an agent sees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from actors.emulators.base import Picture, Values
from actors.games.environment import Frame
from actors.games.racing.game_file import View


def preprocess(picture: Picture, view: View) -> Frame:
    # The console has five bits a channel, and emulators fill the other three differently.
    seen = picture[view.first_row : view.last_row + 1].transpose(2, 0, 1)
    planes: Any = np.bitwise_and(seen, 0xF8, order="C")
    # Plane by plane, which is how a core's picture lies in memory.
    bands = [Image.frombuffer("L", plane.shape[::-1], plane) for plane in planes]
    grey = Image.merge("RGB", bands).convert("L")
    scaled = grey.resize((view.width, view.height), Image.Resampling.BOX).tobytes()
    return np.frombuffer(bytearray(scaled), np.uint8).reshape(view.height, view.width)


def draw_gauges(frame: Frame, gauges: Mapping[str, int], values: Values) -> None:
    """A white bar for each variable, over the top rows, where the road is too far off to matter.

    Bars grow from the middle and speak by their length, so mirroring and recolouring keep their
    meaning. Being part of the frame, they need nothing new of the replay or the network.
    """
    width = frame.shape[1]
    frame[: len(gauges)] = 0
    for row, (name, full) in enumerate(gauges.items()):
        margin = round((1 - min(1.0, values[name] / full)) * width / 2)
        frame[row, margin : max(0, width - margin)] = 255
