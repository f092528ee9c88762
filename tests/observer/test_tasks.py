import asyncio

from stress.observer.tasks import Tasks


def test_a_crash_is_reported_and_a_cancellation_is_not():
    reports = []

    async def crash():
        raise KeyError("x")

    async def scenario():
        tasks = Tasks(reports.append)
        tasks.spawn("once", crash())
        tasks.keep("kept", crash)
        tasks.spawn("idle", asyncio.sleep(60))
        await tasks.stop(grace_s=0.01)

    asyncio.run(scenario())
    assert sorted(reports) == ["kept crashed: KeyError: 'x'", "once crashed: KeyError: 'x'"]
