"""Tells the parts of a name that are chosen at random from those that are the same in each run."""

import re

_WORD = re.compile(r"[A-Za-z0-9]{5,}")
# Kubernetes leaves vowels out of what it generates. The rest are ids, digests and counts.
_RANDOM = re.compile(r"[^aeiouAEIOU]+|.*[0-9].*|[a-f]{8,}")


def shape_of(text: str) -> str:
    """`etcd-3-8e9e05c52164694d` has the shape `etcd-3-*`."""
    return _WORD.sub(lambda word: "*" if _RANDOM.fullmatch(word[0]) else word[0], text)
