"""Films a race."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from actors.emulators.base import SCREEN_COLUMNS, SCREEN_ROWS, Picture
from actors.games.racing import FILM_FRAMES_PER_SECOND, RacingEnv

# Players blur when they enlarge, and H.264 keeps colour at half resolution.
_ZOOM = 2


@contextlib.contextmanager
def filming(environment: RacingEnv, path: Path) -> Iterator[None]:
    import av

    # An open file, because FFmpeg would read a name with a colon as a protocol.
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        options = {"preset": "ultrafast", "crf": "28"}
        stream = container.add_stream("libx264", FILM_FRAMES_PER_SECOND, options)
        stream.width, stream.height = SCREEN_COLUMNS * _ZOOM, SCREEN_ROWS * _ZOOM
        stream.pix_fmt = "yuv420p"

        def add(picture: Picture) -> None:
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame = frame.reformat(stream.width, stream.height, "yuv420p", interpolation="POINT")
            container.mux(stream.encode(frame))

        environment.camera = add
        try:
            yield
        finally:
            environment.camera = None
        container.mux(stream.encode())
