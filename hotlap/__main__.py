import sys
from pathlib import Path

from hotlap.cli import main

# `python -m` puts the working folder first, where a user's learner.py would shadow ours.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).parent.parent:
    del sys.path[0]

main()
