from tests.support.shop import deploy, groups, serving, succeeded, suspended


def test_red_black_moves_the_traffic_and_keeps_the_old_group(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    result = succeeded(local_stack.run("createServerGroup", deploy(amiName="shop-1.1")))

    assert result.output["serverGroupNameByRegion"] == {"us-east-1": "shop-main-v001"}
    assert serving(local_stack) == {"shop-main-v001": 2}
    assert suspended(groups(local_stack)["shop-main-v000"]) == ["AddToLoadBalancer", "Launch", "Terminate"]


def test_every_problem_is_listed_at_once_and_nothing_changes(local_stack):
    wrong = deploy(strategy="bluegreen", instanceType=[], capacity={"min": 3, "max": 2}, amiName="nope")
    result = local_stack.run("createServerGroup", wrong | {"targetGroups": ["gone"]})

    assert (result.status, result.exit_code) == ("FAILED", 2)
    assert sorted(error.field for error in result.errors) == [
        "amiName",
        "capacity",
        "instanceType",
        "strategy",
        "targetGroups",
    ]
    assert (result.changes, groups(local_stack)) == ([], {})
