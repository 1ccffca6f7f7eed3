"""A sample of the sequences. `python -m tests.sequences` plays more, and shrinks any that fails."""

from dataclasses import dataclass
from itertools import islice

import pytest

from tests.sequences import generator, search
from tests.sequences.command import Command
from tests.sequences.releases import Deploy, RollbackDuringDeploy
from tests.sequences.runs import Stop
from tests.sequences.services import SERVICES
from tests.sequences.upkeep import Scale

SAMPLE_LENGTH = 5


@pytest.mark.parametrize("service", SERVICES, ids=str)
def test_a_sequence_goes_as_the_model_says(cloud, service):
    assert search.check([SERVICES.index(service)], shrinking=False, cloud=cloud, length=SAMPLE_LENGTH).problems == []


def test_a_seed_gives_the_same_commands_again():
    def drawn(seed):
        return list(islice(generator.commands(SERVICES[0], seed, 0), 20))

    assert drawn(1) == drawn(1) != drawn(2)


@dataclass(frozen=True)
class ForgetTheDeploy(Command):
    """Puts the first image back and does not tell the model, which matters only after a deploy."""

    def play(self, trial):
        [site], [sight] = trial.sites, trial.sights
        site.put(sight.groups[0].name, sight.groups[0].launches._replace(image="1.0"), reuse=False)
        trial.expect_of_others("forget the deploy", lambda states: [states])


def test_a_failure_is_shrunk_to_the_commands_that_cause_it(cloud):
    [service] = [each for each in SERVICES if each.name == "plain-ecs"]
    commands = [Scale(1), Deploy("1.1", watched=True, task="passes"), Scale(2), ForgetTheDeploy(), Scale(3)]
    played = search.play(cloud, service, commands)
    assert played.commands == commands[:4]

    shortest = search.shortest(cloud, service, played)

    assert shortest.commands == [Deploy("1.1"), ForgetTheDeploy()]
    assert search.report(service, 7, 15, shortest).splitlines() == [
        "plain-ecs (--seed 7 --first 15 --count 1)",
        "  1. deploy 1.1 -> SUCCEEDED",
        "  2. forget the deploy",
        "  But 1.1 should serve. Found: serving [1.0, 1.0] from plain-ecs at 2/2/2.",
    ]


def test_a_minimum_is_put_back_after_a_shift_that_was_preempted_in_its_undo(cloud):
    [service] = [each for each in SERVICES if each.name == "plain-ec2"]
    deploy = Deploy("1.1", "twin", stop=Stop("preempted", writes=32, steps=3), apply=89)

    played = search.play(cloud, service, [RollbackDuringDeploy(deploy)])

    assert ("with an apply" in played.story[0], "preempted" in played.story[0], played.problem) == (True, True, None)
