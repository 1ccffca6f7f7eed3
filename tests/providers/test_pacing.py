import pytest

from providers.aws.pacing import FORGET_SECONDS, Pacer


class Simulation:
    """A caller that could make 200 calls a second, against a token bucket, on a clock of its own."""

    def __init__(self, per_second, burst):
        self.time, self.per_second, self.burst = 0.0, per_second, burst
        self.tokens, self.filled_at = burst, 0.0
        self.pacer = Pacer(lambda: self.time, self.sleep)

    def sleep(self, seconds):
        self.time += seconds

    def call(self):
        turn = self.pacer.wait_turn()
        self.sleep(0.005)
        self.tokens = min(self.burst, self.tokens + (self.time - self.filled_at) * self.per_second)
        self.filled_at = self.time
        if self.tokens < 1:
            self.pacer.throttled(turn)
            return False
        self.tokens -= 1
        return True


@pytest.mark.parametrize("limit", [10, 20, 50])
def test_the_pace_settles_at_a_limit_that_it_was_never_told(limit):
    simulation = Simulation(limit, burst=2 * limit)
    answers = [simulation.call() for _ in range(2000)]

    assert answers.count(False) / len(answers) < 0.05
    assert simulation.time < 1.15 * answers.count(True) / limit


def test_nothing_is_held_back_before_a_throttle_or_long_after_one():
    simulation = Simulation(10, burst=100)
    while simulation.call():
        assert simulation.time < 1
    simulation.sleep(FORGET_SECONDS)

    resumed = simulation.time
    assert all(simulation.call() for _ in range(50))
    assert simulation.time - resumed == pytest.approx(50 * 0.005)
