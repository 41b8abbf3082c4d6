"""The command's entry point, and `python -m hotlap`."""

import sys
from pathlib import Path


def main() -> None:
    try:
        from hotlap.cli import main as cli  # slow enough for a Ctrl-C to land in

        # `python -m` puts the working folder first, where a user's learner.py would shadow ours.
        if Path(sys.path[0]) == Path.cwd() != Path(__file__).parent.parent:
            del sys.path[0]
        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
