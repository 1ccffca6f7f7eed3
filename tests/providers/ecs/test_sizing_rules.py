from hypothesis import given
from hypothesis import strategies as st

from providers.aws.ecs.sizing import SCALING_KINDS, Bounds, Parked, Sizing
from providers.server_groups import Capacity

capacities = st.lists(st.integers(0, 5000), min_size=3, max_size=3).map(
    lambda sizes: Capacity(**dict(zip(("min", "desired", "max"), sorted(sizes), strict=True)))
)
suspensions = st.sets(st.sampled_from(SCALING_KINDS)).map(lambda kinds: tuple(sorted(kinds)))


@given(capacities, suspensions)
def test_the_tag_gives_back_what_was_put_in_it(capacity, suspended):
    parked = Parked(capacity=capacity, suspended=suspended)
    assert Parked.from_tag(parked.tag()) == parked


@given(capacities.filter(lambda size: size.desired), suspensions, st.lists(st.integers(0, 5000), max_size=3))
def test_however_a_service_is_wound_down_enabling_restores_it(capacity, suspended, steps):
    sizing = original = Sizing(
        count=capacity.desired, bounds=Bounds(min=capacity.min, max=capacity.max, suspended=suspended)
    )
    for count in [*steps, 0, 0]:
        sizing = sizing.held_at(min(count, sizing.count), sizing.capacity)
        assert sizing.frozen
        assert sizing.bounds.min == 0

    assert sizing.disabled
    assert sizing.enabled(sizing.capacity) == original


def test_a_tag_left_behind_by_spinnakers_enable_is_not_believed():
    stale = Parked(capacity=Capacity(min=1, desired=3, max=6))
    sizing = Sizing(count=6, bounds=Bounds(min=0, max=6), parked=stale)

    assert (sizing.held_back, sizing.capacity) == (False, Capacity(min=0, desired=6, max=6))


def test_a_service_that_has_scaled_itself_to_nothing_is_not_disabled():
    assert not Sizing(count=0, bounds=Bounds(min=0, max=6)).disabled
