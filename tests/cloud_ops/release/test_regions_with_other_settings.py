"""A rollback tells by their settings too which regions have the version that it leaves."""

from tests.support.shop import succeeded
from tests.support.subjects import Subject

DEBUG = {"setEnv": {"SETTING": "debug"}}


def test_a_region_with_the_image_but_not_the_settings_stays(inline):
    subject = Subject(inline, "regional-ecs")
    first, second = subject.service.regions
    subject.ship("1.1", regions=[second]).ship("1.1", regions=[first], **DEBUG)

    succeeded(subject.rollback())

    assert (subject.serving(0), subject.serving(1)) == (["1.0"], ["1.1"])


def test_a_setting_that_reached_the_regions_in_two_deploys_leaves_both(inline):
    subject = Subject(inline, "regional-ecs")
    for region in subject.service.regions:
        succeeded(subject.run("deployService", regions=[region], **DEBUG))

    succeeded(subject.rollback())

    assert (subject.serving(0), subject.serving(1)) == (["1.0"], ["1.0"])
