"""What a disarmed site costs, as a multiple of an empty method call timed in the same run."""

import asyncio
import sys
import time
from collections.abc import Callable

import failpoints

TARGET_RATIO = 2.0
CALLS = 100_000
ROUNDS = 25


class Empty:
    def hit(self) -> None:
        """The least that a call can cost."""

    async def hit_async(self) -> None:
        """The least that an await can cost."""


def time_hits(subject: failpoints.Site | Empty) -> float:
    began = time.thread_time_ns()
    for _ in range(CALLS):
        subject.hit()
    return (time.thread_time_ns() - began) / CALLS


def time_async_hits(subject: failpoints.Site | Empty) -> float:
    async def loop() -> float:
        began = time.thread_time_ns()
        for _ in range(CALLS):
            await subject.hit_async()
        return (time.thread_time_ns() - began) / CALLS

    return asyncio.run(loop())


def meets_target(
    label: str, measure: Callable[[failpoints.Site | Empty], float], site: failpoints.Site
) -> bool:
    # Alternate the two and keep the best of each, so that a busy host slows both alike.
    rounds = [(measure(site), measure(Empty())) for _ in range(ROUNDS)]
    disarmed, empty = map(min, zip(*rounds, strict=True))
    ratio: float = disarmed / empty
    print(
        f"{label:<12} disarmed {disarmed:5.1f} ns, empty {empty:5.1f} ns: "
        f"{ratio:.2f}x (target {TARGET_RATIO}x or less)"
    )
    return ratio <= TARGET_RATIO


def main() -> int:
    site = failpoints.declare("bench")
    results = [
        meets_target("hit()", time_hits, site),
        meets_target("hit_async()", time_async_hits, site),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
