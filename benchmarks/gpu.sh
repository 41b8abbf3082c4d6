#!/bin/sh
# The learner's tests and benchmark on a GPU. It needs the dev packages, but not Ray.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
"$python" -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU.")'
"$python" -m pytest tests/learner
"$python" -m benchmarks updates
