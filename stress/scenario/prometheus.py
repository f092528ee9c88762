"""Reads one figure from a page of Prometheus metrics."""

from collections.abc import Mapping

from prometheus_client.parser import text_string_to_metric_families

from stress.errors import StressError


def metric_in(reply: tuple[int, str], owner: str, name: str, labels: Mapping[str, str]) -> float:
    """The sum of the samples that have these labels. `reply` is an HTTP status and a body."""
    status, text = reply
    if status != 200:
        raise StressError(f"{owner}'s metrics did not answer: {status} {text[:200]}")
    families = text_string_to_metric_families(text)
    samples = [each for family in families for each in family.samples if each.name == name]
    if not any(labels.keys() <= each.labels.keys() for each in samples):
        raise StressError(f"{owner} has no metric {name} with labels {sorted(labels)}")
    return float(sum(each.value for each in samples if labels.items() <= each.labels.items()))
