"""What the record keeps of how a service was last deployed."""

from tests.support.services import EAST, OTHER
from tests.support.shop import succeeded
from tests.support.subjects import Subject


def test_a_deploy_to_one_region_keeps_the_order_of_the_regions_and_one_to_all_replaces_it(inline):
    subject = Subject(inline, "regional-ecs")

    def order_after(image, **fields):
        subject.ship(image, **fields)
        return succeeded(subject.run("listVersions")).output["lastRelease"]["fields"].get("regions")

    assert order_after("1.1", regions=[OTHER, EAST]) == [[OTHER], [EAST]]
    assert order_after("1.2", regions=[EAST]) == [[OTHER], [EAST]]
    assert (subject.serving(0), subject.serving(1)) == (["1.2"], ["1.1"])
    assert order_after("1.3") is None
