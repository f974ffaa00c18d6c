#!/usr/bin/env bash
# Tests the guard against a version of pip's torch, as a user of the package would have it. Needs a C++ compiler.
#   tools/test_guard.sh 2.10.0 [PYTEST_ARGUMENT...]
# If PYTHON names a Python that has that version already, torch is not downloaded again.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tools/torch_choice.sh

version=${1:?name a version of torch, such as 2.10.0}
venv=$PWD/build/guard-$version
"${PYTHON:-python3}" -m venv --system-site-packages "$venv"
export PATH=$venv/bin:$PATH CANDOR_CACHE=$venv/cache
mapfile -t specs < <(pip_specs "$version")
pip install --quiet "${specs[@]}" pytest 'setuptools>=77' --editable .
env -u CANDOR_BUILD python -m pytest --confcutdir tests/guard tests/guard "${@:2}"
