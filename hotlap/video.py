"""Films an episode."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from actors.games.playable import Playable

# Players blur when they enlarge, and H.264 keeps colour at half resolution.
_WANTED_ROWS = 448


@contextlib.contextmanager
def filming(environment: Playable, path: Path) -> Iterator[None]:
    """A film that fails leaves any earlier file of that name as it was."""
    import av

    draft = path.with_name(f".{path.name}.draft")
    with contextlib.ExitStack() as stack:
        stack.callback(draft.unlink, missing_ok=True)
        stack.callback(setattr, environment, "camera", None)
        # An open file, because FFmpeg would read a name with a colon as a protocol.
        with draft.open("wb") as file, av.open(file, "w", format="mp4") as container:
            options = {"preset": "ultrafast", "crf": "28"}
            rate = max(1, round(environment.film_frames_per_second))
            stream = container.add_stream("libx264", rate, options, pix_fmt="yuv420p")

            def add(picture: NDArray[Any]) -> None:
                if not stream.codec_context.is_open:
                    zoom = max(1, _WANTED_ROWS // len(picture))
                    # The codec takes only even sizes.
                    stream.height, stream.width = (n * zoom // 2 * 2 for n in picture.shape[:2])
                frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                size = stream.width, stream.height
                container.mux(
                    stream.encode(frame.reformat(*size, "yuv420p", interpolation="POINT"))
                )

            environment.camera = add
            yield
            container.mux(stream.encode())
        draft.replace(path)
