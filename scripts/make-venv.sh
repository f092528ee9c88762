#!/bin/sh
# Makes .venv with the Python given as arguments, or else with the first that is new enough.
set -eu

new_enough() { "$@" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }
version_of() { "$@" -c 'import sys; print(sys.version)'; }
refuse() { echo "$1" >&2; exit 2; }

if [ -x .venv/bin/pip ] && new_enough .venv/bin/python; then
  if [ $# = 0 ] || [ "$(version_of "$@")" = "$(version_of .venv/bin/python)" ]; then
    exit 0
  fi
fi

if [ $# = 0 ]; then
  for name in python3 python3.14 python3.13 python3.12 python3.11; do
    set -- "$name"
    new_enough "$name" && break
    set -- python3
  done
fi
new_enough "$@" ||
  refuse "$* is not Python 3.11 or later. Install one, and name it: make setup PYTHON=python3.13"
"$@" -c 'import ensurepip' 2>/dev/null ||
  refuse "$* cannot make a virtual environment. On Debian and Ubuntu, install python3-venv."

# Without --clear, the links to an earlier interpreter would stay.
"$@" -m venv --clear .venv
