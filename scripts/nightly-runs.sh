#!/bin/sh
# Clears tonight's runs, compares them with the baseline, or adds them to it.
set -eu

usage="usage: $0 NIGHTLY BASELINE clear|compare|keep"
tonight=${1:?$usage} baseline=${2:?$usage} verb=${3:?$usage}
etcd_stress=${ETCD_STRESS:-etcd-stress}
# Each is compared with its own past: a profile changes the figures.
sets="default slow drain"
nights_kept=5

clear_tonight() {
  for part in $sets clients mutants qos explore users-path merged; do
    rm -rf "${tonight:?}/$part"
  done
}

compare() {
  status=0
  for set in $sets; do
    echo "== $set"
    rm -rf "$tonight/merged/$set"
    if ! "$etcd_stress" report "$tonight/$set" --into "$tonight/merged/$set"; then
      status=1
    elif [ -z "$(ls "$baseline/$set" 2>/dev/null)" ]; then
      echo "There is no baseline in $baseline/$set yet, so nothing was compared."
    else
      "$etcd_stress" compare "$baseline/$set" "$tonight/merged/$set" || status=1
    fi
  done
  return $status
}

keep() {
  for set in $sets; do
    summary=$tonight/merged/$set/summary.json
    [ -f "$summary" ] || { echo "$summary is missing: run make nightly-compare first" >&2; exit 2; }
  done
  for set in $sets; do
    # Named after the night's first run, so that keeping a night twice does not count it twice.
    night=$(sort "$tonight/merged/$set/merged-from.txt" | head -n 1)
    mkdir -p "$baseline/$set/$night"
    cp "$tonight/merged/$set/summary.json" "$baseline/$set/$night/"
    printf '%s\n' "$baseline/$set"/[0-9]*-*-* | sort -r | tail -n +$((nights_kept + 1)) |
      while read -r old; do rm -r "$old"; done
  done
  echo "Tonight's runs are now part of $baseline."
}

case $verb in
  clear) clear_tonight ;;
  compare | keep) "$verb" ;;
  *) echo "$usage" >&2; exit 2 ;;
esac
