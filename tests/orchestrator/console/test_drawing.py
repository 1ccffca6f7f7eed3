"""The plots, the graph and the wording, which need no server."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.client.attention import top_level, troubled
from orchestrator.client.promotions import ahead_of
from orchestrator.client.views import RunSummary
from orchestrator.console import rendering
from orchestrator.console.drawing import BOTTOM, LABEL_LENGTH, NODE_HEIGHT, TOP, graph_of, labels_of, plot_of
from orchestrator.console.fleet import services_of
from orchestrator.console.wording import for_a_page, title
from orchestrator.pipelines.contract import StageView
from providers.server_groups import Capacity
from runner.contract import DeployedGroup

NOW = datetime(2026, 7, 1, 12, tzinfo=UTC)


def test_a_plot_keeps_zero_the_limit_and_every_value_in_view():
    plot = plot_of({"errors": [(20, 0.5), (10, float("nan")), (0, 1.0)]}, maximum=2)
    assert [y for _, y in plot.lines["errors"]] == [67, 94.5] and plot.limits == [("max", 2, TOP)]
    assert plot_of({"flat": [(0, 0)]}).lines["flat"][0][1] == BOTTOM and plot_of({"none": []}) is None


def test_a_minimum_is_drawn_as_it_was_given_and_large_labels_fit():
    plot = plot_of({"up": [(0, 100), (1, 99.99)]}, minimum=99.95)
    drawn = str(rendering.templates.get_template("drawings.html").module.plot(plot, "up"))
    assert ">min 99.95<" in drawn and plot.limits[0][2] == BOTTOM
    assert [*map(rendering.short_number, (123_456_789, 45_678, 2500, 0.00123))] == [
        "123.5M",
        "45.68k",
        "2500",
        "0.0012",
    ]


def test_long_names_get_labels_that_differ():
    names = [f"Deploy the storefront to production in {each}" for each in ("us-east-1", "us-east-2", "eu-west-1")]
    labels = labels_of([*names, "Deploy the storefront to staging", "Bake", "Bake"])
    assert len(set(labels.values())) == 5 and max(map(len, labels.values())) <= LABEL_LENGTH


def test_edges_that_pass_a_column_share_no_lane_and_cross_no_stage():
    parents = {"a": [], "b": ["a"], "c": ["b"], "d": ["c", "a"], "e": ["d", "b"]}
    graph = graph_of([StageView(ref_id=k, name=k, type="wait", requisite_stage_ref_ids=v) for k, v in parents.items()])
    _, _, left, top = graph.nodes[2]
    heights = [int(y) for edge in graph.edges for y in re.findall(rf" {left},([0-9]+) H", edge)]
    assert len(set(heights)) == len(heights) == 2 and not any(top <= y <= top + NODE_HEIGHT for y in heights)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It is frozen. Wait or, in an emergency, pass --break-glass REASON.", "It is frozen."),
        ("Nothing would serve. If you mean it, use force.", "Nothing would serve."),
        ("No image is called a--b. Check its name.", "No image is called a--b. Check its name."),
    ],
)
def test_a_page_gives_no_advice_that_is_for_a_terminal(message, shown):
    assert for_a_page(message) == shown


def test_a_page_has_no_wire_names_and_no_times_in_another_zone():
    summaries = ["deployService web in prod (redblack)", "createServerGroup web in prod", "pipeline x (old)", "iOS app"]
    assert [*map(title, summaries[:3])] == ["Deploy web in prod", "Create server group web in prod", "Pipeline x (old)"]
    shown = rendering.templates.filters["prose"]("<b> until 2026-07-01 12:00 UTC, or 99:99 UTC")
    assert shown.startswith('&lt;b&gt; until <time datetime="2026-07-01T12:00:00+00:00"') and "99:99 UTC" in shown


def run(id, status="FAILED", **fields):
    facts = {"summary": "deployService web in prod", "services": ["web"], "accounts": ["prod"]} | fields
    return RunSummary(operation_id=id, status=status, started=NOW, ended=NOW, **facts)


def test_a_failure_needs_attention_until_a_later_run_has_covered_its_regions():
    east = run("east", regions=["us-east-1"])
    assert troubled([run("west", "SUCCEEDED", regions=["us-west-2"]), east], NOW) == [east]
    assert troubled([run("scale", "SUCCEEDED", summary="scaleService web in prod"), east], NOW) == [east]
    assert troubled([run("all", "SUCCEEDED"), east], NOW) == troubled([east], NOW + timedelta(days=2)) == []


def test_an_id_that_continues_another_is_not_taken_for_its_part():
    listed = [run("release-1.4", is_pipeline=True), run("release-1.4.1", is_pipeline=True)]
    assert top_level([*listed, run("any", part_of="release-1.4")]) == listed


def group(name="web", hours=0, **fields):
    facts = {"account": "prod", "region": "r", "cloud_provider": "ecs", "state": "enabled", "image": "a/web:1"} | fields
    size = Capacity(min=1, desired=1, max=1)
    created = NOW + timedelta(hours=hours)
    return DeployedGroup(cluster="web", name=name, created=created, capacity=size, instances=1, healthy=1, **facts)


def test_namesakes_are_apart_but_one_service_may_have_another_cluster_in_each_region():
    apart = [group(cloud_provider="aws"), group(ecs_cluster="one"), group(ecs_cluster="two")]
    assert [each.platform for each in services_of(apart)] == ["EC2", "ECS one", "ECS two"]
    assert [each.platform for each in services_of([apart[1], group(ecs_cluster="two", region="s")])] == ["ECS"]


def test_the_group_that_serves_comes_before_newer_ones_that_do_not():
    (service,) = services_of([group("web-v002", 2, state="disabled"), group("web-v001", 1)])
    assert [each.name for each in service.placements[0].groups] == ["web-v001", "web-v002"]


def test_an_account_is_ahead_only_with_a_newer_version_that_is_at_rest():
    prod, newer = group(image_digest="1"), group(hours=1, image="b/web:2", image_digest="2")
    assert ahead_of([newer], [prod]) and not ahead_of([prod], [newer])
    assert not ahead_of([group(hours=1, image="b/web:1")], [prod])
    assert not ahead_of([newer], [group(image="a/web@2", image_digest="2")])
    assert not ahead_of([newer.model_copy(update={"lock_holder": "a deploy"})], [prod])
