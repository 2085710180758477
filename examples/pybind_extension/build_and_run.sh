#!/usr/bin/env bash
# Builds the wheel, installs it in build/site, and tests what was installed. Use the Python that has npu_backend.
set -euo pipefail
cd "$(dirname "$0")"

rm -rf dist build/site
python -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir dist .
python -m pip install --quiet --no-deps --target build/site dist/*.whl
PYTHONPATH="$PWD/build/site${PYTHONPATH:+:$PYTHONPATH}" python test/test_add.py
