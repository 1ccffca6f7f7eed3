import asyncio

import pytest

from providers.attempts import Transient
from providers.aws.ec2.auto_scaling_groups import DescribeAutoScalingGroups
from providers.steps import Location
from runner.steps import poll_batcher as poll_rounds
from runner.steps.poll_batcher import PollBatcher

HERE = Location(account="local", region="us-east-1")


def test_waits_share_reads_and_no_answer_is_older_than_its_question(monkeypatch):
    monkeypatch.setattr(poll_rounds, "POLLS_PER_SECOND", 10**6)
    reads = []

    async def scenario():
        under_way, may_end = asyncio.Event(), asyncio.Event()

        async def read(step):
            reads.append(step.names)
            number = len(reads)
            under_way.set()
            await may_end.wait()
            return dict.fromkeys(step.names, number)

        rounds = PollBatcher(read, gap_seconds=0)
        first = asyncio.create_task(rounds.turn(HERE, DescribeAutoScalingGroups, "g0"))
        await under_way.wait()
        later = [asyncio.create_task(rounds.turn(HERE, DescribeAutoScalingGroups, f"g{n}")) for n in range(80)]
        await asyncio.sleep(0)
        later.pop(7).cancel()
        may_end.set()
        return await first, await asyncio.gather(*later)

    first, later = asyncio.run(scenario())

    assert (first, later[0]["g0"], later[-1]["g79"]) == ({"g0": 1}, 2, 3)
    assert [len(names) for names in reads] == [1, 50, 30]


def test_a_failed_shared_read_is_never_taken_for_an_empty_one():
    async def read(step):
        raise Transient("Throttling")

    async def scenario():
        await PollBatcher(read, gap_seconds=0).turn(HERE, DescribeAutoScalingGroups, "g")

    with pytest.raises(Transient, match="Throttling"):
        asyncio.run(scenario())
