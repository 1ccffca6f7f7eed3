"""What the command line says of a service's versions."""

import re

from tests.support.cli import cloudops, eventually
from tests.support.policy import governed
from tests.support.subjects import Subject


def row(text, word):
    return next(line for line in text.splitlines() if word in line)


def test_versions_clusters_and_history_show_the_services_own_image_and_who_put_it_there(idle_stack, tmp_path):
    def ran(*words):
        ran = cloudops(*words, env=idle_stack.environment | {"USER": "rita", "LOGNAME": "rita"})
        assert ran.code == 0, ran
        return ran.out

    with idle_stack._worker(governed(database=f"sqlite:///{tmp_path}/h.db")):
        subject = Subject(idle_stack, "proxied-ecs")
        eventually(subject.serving)
        ran("deploy", subject.name, "--account", "local", "--image", "example.com/app:1.1")
        assert re.search(r"app:1.1 .* rita", row(ran("clusters"), subject.name))
        subject.another_tool_puts("2.1")
        eventually(lambda: subject.serving() == ["2.1"])

        assert re.search(r"app:2.1 .* another tool", row(ran("clusters"), subject.name))
        history = eventually(lambda: "rita" in (text := ran("history", subject.name)) and text)
        assert ("another tool" in row(history, "app:2.1"), "nginx" in history) == (True, False)
        versions = ran("versions", subject.name, "--account", "local")
        assert re.search(r"serving .*app:2.1.* another tool", versions)
        ran("rollback", subject.name, "--account", "local", "--to", row(versions, "app:1.0").split()[0])
        assert subject.serving() == ["1.0"]


def test_a_job_that_is_run_again_says_that_its_result_is_stored_and_what_serves(local_stack):
    subject = Subject(local_stack, "plain-ecs")
    eventually(subject.serving)

    def job(build):
        image = f"example.com/app:build-{build}"
        return cloudops("deploy", subject.name, "--image", image, "--id", f"job-{build}", env=local_stack.environment)

    assert (job(102).code, job(101).code) == (0, 0)
    again = job(102)

    assert re.search(r"stored result of job-102.* Now: example.com/app:build-101 \(serving\)", again.out + again.err)
    assert subject.serving() == ["build-101"]
    # What serves was read by a run too, which is no change.
    eventually(lambda: "listVersions" in cloudops("list", "--plans", env=local_stack.environment).out)
    assert "listVersions" not in cloudops("list", env=local_stack.environment).out


def test_one_name_in_two_ecs_clusters_is_two_services(local_stack):
    def ran(*words):
        return cloudops(*words, env=local_stack.environment)

    subject = Subject(local_stack, "plain-ecs")
    ecs = subject.site.ecs
    [own] = ecs.describe_services(cluster="shop", services=[subject.name])["services"]
    ecs.create_cluster(clusterName="staging")
    copied = {key: own[key] for key in ("serviceName", "taskDefinition", "launchType", "networkConfiguration")}
    ecs.create_service(cluster="staging", desiredCount=1, **copied)
    eventually(subject.serving)

    def in_staging():
        [service] = ecs.describe_services(cluster="staging", services=[subject.name])["services"]
        return subject.site._version(subject.site._definition(service["taskDefinition"])).image

    unsure = ran("deploy", subject.name, "--image", "example.com/app:1.1")
    assert (unsure.code != 0, "--ecs-cluster" in unsure.out + unsure.err) == (True, True)
    deployed = ran("deploy", subject.name, "--image", "example.com/app:1.1", "--ecs-cluster", "staging")
    assert (deployed.code, "--ecs-cluster staging" in deployed.out) == (0, True)
    assert (in_staging(), subject.serving()) == ("1.1", ["1.0"])

    assert ran("rollback", subject.name, "--ecs-cluster", "shop").code == 1
    assert (ran("rollback", subject.name, "--ecs-cluster", "staging").code, in_staging()) == (0, "1.0")
