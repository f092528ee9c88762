"""Prints one simulated record and its alarms: python -m tests.simulation STRATEGY SEED [HARM]"""

import argparse
from dataclasses import asdict

from stress.record import events as ev
from tests.simulation.harms import HARMS, harmful_work
from tests.simulation.stories import STRATEGIES, correct_work
from tests.simulation.verdicts import alarms, describe

BULK = (ev.Op, ev.Usage, ev.Cgroup, ev.Contents, ev.Hash)
UNSHOWN = {"t", "cluster", "cluster_id", "ip", "node"}


def line(event):
    if isinstance(event, ev.Members):
        words = [
            f"{m.pod or '?'}:{m.id}{'(learner)' * m.learner}{'(unstarted)' * (not m.started)}"
            for m in event.members
        ]
    else:
        words = [
            name if value is True else f"{name}={round(value, 2) if name == 'asked' else value}"
            for name, value in asdict(event).items()
            if value and name not in UNSHOWN
        ]
    return f"{event.t:7.2f} {type(event).__name__} {' '.join(words)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategy", choices=STRATEGIES)
    parser.add_argument("seed", type=int)
    parser.add_argument("harm", nargs="?", choices=HARMS)
    asked = parser.parse_args()
    if asked.harm:
        events = harmful_work(asked.strategy, asked.harm, asked.seed)
    else:
        events = correct_work(asked.strategy, asked.seed)
    print(*(line(event) for event in events if not isinstance(event, BULK)), sep="\n")
    print(*map(describe, alarms(events)), sep="\n")


if __name__ == "__main__":
    main()
