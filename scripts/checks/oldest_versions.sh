#!/usr/bin/env bash
# Runs the tests on the oldest release series that setup.cfg allows, in a new environment at the given path.
#     scripts/checks/oldest_versions.sh FOLDER [PYTEST ARGUMENTS]
set -euo pipefail
venv=$(realpath -m "${1:?Name a folder for the environment.}")
shift
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
"${PYTHON:-python3}" -m venv "$venv"
sed -n '/^install_requires/,/^$/s/^ *\([a-z0-9-]*\)[^>]*>=\([0-9.]*\),.*/\1==\2.*/p' setup.cfg >"$venv/oldest.txt"
"$venv/bin/pip" install --quiet --constraint "$venv/oldest.txt" --editable '.[dev]'
exec "$venv/bin/pytest" --numprocesses 2 --dist worksteal -m "not slurm" "$@"
