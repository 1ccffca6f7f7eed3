import threading
import time

import pytest

from providers.rate_limit import FORGET_SECONDS, GIVES_WAY_SECONDS, AdaptiveRateLimiter


class Simulation:
    """A caller that could make 200 calls a second, against a token bucket, on a clock of its own."""

    def __init__(self, per_second, burst):
        self.time, self.per_second, self.burst = 0.0, per_second, burst
        self.tokens, self.filled_at = burst, 0.0
        self.rate_limiter = AdaptiveRateLimiter(lambda: self.time, self.sleep)

    def sleep(self, seconds):
        self.time += seconds

    def call(self):
        turn = self.rate_limiter.wait_turn()
        self.sleep(0.005)
        self.tokens = min(self.burst, self.tokens + (self.time - self.filled_at) * self.per_second)
        self.filled_at = self.time
        if self.tokens < 1:
            self.rate_limiter.throttled(turn)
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


def test_a_young_operation_gives_way_to_older_ones_and_the_old_keep_their_order():
    order, opened = [], threading.Event()

    def sleep(_):
        opened.wait()
        order.append(threading.current_thread().name)

    rate_limiter = AdaptiveRateLimiter(lambda: 100.0, sleep)
    rate_limiter.throttled(rate_limiter.wait_turn())
    ages = {"new": 0, "old": GIVES_WAY_SECONDS + 1, "young": 5, "older": GIVES_WAY_SECONDS + 60}
    threads = []
    for name, age in ({"first": 0} | ages).items():
        threads.append(threading.Thread(target=rate_limiter.wait_turn, args=[100.0 - age], name=name))
        threads[-1].start()
        while rate_limiter._line._taken + len(rate_limiter._line._waiters) < len(threads):
            time.sleep(0.001)
    opened.set()
    for thread in threads:
        thread.join()

    assert order == ["first", "old", "older", "young", "new"]
