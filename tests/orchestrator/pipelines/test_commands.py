import json

from tests.support.cli import cloudops
from tests.support.pipelines import failing, request, stage, variables, wait


def saved(folder, name, *stages):
    (path := folder / name).write_text(json.dumps(request(*stages).pipeline))
    return path


def test_validate_reports_on_every_file(tmp_path):
    files = [
        saved(tmp_path, "runs.json", wait("a"), stage("b", "webhook", url="https://ci.example.com/x")),
        saved(tmp_path, "flags.json", stage("ci", "jenkins")),
        saved(tmp_path, "typo.json", stage("w", "webhok")),
        tmp_path / "missing.json",
    ]
    ran = cloudops("pipeline", "validate", *files, "--json")

    reports = [(each["verdict"], each["flags"], each["webhookHosts"]) for each in ran.json["files"]]
    assert ran.code == 2
    assert reports == [
        ("runs", [], ["ci.example.com"]),
        ("needs flags", ["--skip ci"], []),
        ("unsupported", [], []),
        ("invalid", [], []),
    ]
    assert cloudops("pipeline", "validate", files[1], "--skip", "ci").code == 0


def test_validate_heads_a_report_with_flags_only_if_they_would_make_the_file_run(tmp_path):
    mendable = saved(tmp_path, "flags.json", stage("ci", "jenkins"))
    broken = saved(tmp_path, "both.json", stage("ci", "jenkins"), stage("w", "wait"))

    lines = cloudops("pipeline", "validate", mendable, broken).out.splitlines()

    assert f"{mendable}: needs flags --skip ci" in lines
    assert f"{broken}: invalid" in lines


def test_run_then_resume(local_stack, tmp_path):
    stages = [
        variables("v", note="${parameters.note}"),
        failing("gate", "v", name="Gate \x1b[2J"),
        wait("end", "v", "gate"),
    ]
    file, env = saved(tmp_path, "p.json", *stages), local_stack.environment

    failed = cloudops("pipeline", "run", file, "--id", "r1", "--param", "note=a=b", env=env)
    assert failed.code == 1
    assert "cloudops pipeline resume r1" in failed.err
    assert "! Gate \\x1b[2J TERMINAL" in failed.out and "[after v, Gate" in failed.out

    done = cloudops("pipeline", "resume", "r1", "--skip", "gate", "--json", env=env)
    assert (done.code, done.json["output"]["stages"][0]["outputs"]) == (0, {"note": "a=b"})
    assert cloudops("wait", "r1", env=env).code == 0
    assert cloudops("pipeline", "resume", "r1", env=env).code == 2
