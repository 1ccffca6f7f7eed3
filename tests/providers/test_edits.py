from hypothesis import given
from hypothesis import strategies as st

from providers.aws.ec2.image_catalogue import SetImageTags
from providers.aws.edits import covers, drop_nones
from providers.steps import Location

KEYS, VALUES = st.sampled_from("abcd"), st.sampled_from(["", "x", "y"])
MAPS = st.dictionaries(KEYS, VALUES)


def applied(edit, current):
    return drop_nones(current | edit.after) if edit else current


@given(MAPS, st.dictionaries(KEYS, st.none() | VALUES), MAPS)
def test_an_undo_restores_exactly_the_keys_that_nobody_else_has_changed(before, wanted, by_others):
    request = SetImageTags(at=Location(account="a", region="r"), name="image", after=wanted)
    edit = request.starting_from(before)
    written = applied(edit, before)
    assert request.is_shown_by(written)
    assert (edit is None) == (written == before)

    if edit:
        changed = {key: value for key, value in by_others.items() if written.get(key) != value}
        back, contested = edit.reversal(written | changed)
        assert applied(back, written | changed) == before | changed
        assert contested == any(key in edit.after and before.get(key) != value for key, value in changed.items())


def test_defaults_and_order_do_not_count_but_an_extra_item_or_a_value_to_unset_does():
    assert covers({"a": [{"x": 2, "default": 0}, {"x": 1}], "more": 1}, {"a": [{"x": 1}, {"x": 2}], "none": []})
    assert not covers([1, 2, 3], [1, 2])
    assert not covers([1, 2], [1, 1])
    assert not covers({"unit": "Count"}, {"unit": None})
    assert covers({"unit": "Count"}, {"unit": None}, exact=False)
    assert not covers(None, {})
