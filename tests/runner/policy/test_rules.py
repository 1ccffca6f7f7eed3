from datetime import datetime

import pytest

from runner.identity import Identity, matches
from runner.policy.freezes import refusal, scheduled_freezes
from runner.settings import SettingsError, load_settings

ACCOUNT = 'account_id = "111111111111"\nregions = ["us-east-1"]\n'
WEEKEND = '{cron = "0 16 * * FRI", duration = "64h", time_zone = "Europe/Berlin"}'


@pytest.fixture
def settings(tmp_path, monkeypatch):
    def load(text):
        (path := tmp_path / "cloudops.toml").write_text(f"[accounts.prod]\n{ACCOUNT}{text}")
        monkeypatch.setenv("CLOUDOPS_CONFIG", str(path))
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("name", "groups", "verified", "pattern", "expected"),
    [
        ("Ana@Example.com", [], True, "ana@example.com", True),
        ("ana (github 12)", [], False, "ana", True),
        ("ana (github 12)", [], True, "ana", False),
        ("\N{KELVIN SIGN}im@example.com", [], True, "kim@example.com", False),
        ("github:acme/shop", [], True, "github:acme/*", True),
        ("github:acme-evil/shop", [], True, "github:acme/*", False),
        ("bob", ["release"], True, "group:release", True),
        ("bob", ["release"], False, "group:release", False),
        ("group:release", [], True, "group:release", False),
        ("release", [], True, "group:release", False),
        ("renovate[bot]", [], True, "renovate[bot]", True),
        ("ab", [], True, "a?", False),
    ],
)
def test_patterns(name, groups, verified, pattern, expected):
    assert matches(Identity(name=name, groups=groups, verified=verified), [pattern]) is expected


@pytest.mark.parametrize(
    ("now", "frozen"),
    [
        ("2026-01-09T14:59:59Z", False),
        ("2026-01-09T15:00:00Z", True),
        ("2026-01-12T06:59:59Z", True),
        ("2026-01-12T07:00:00Z", False),
        ("2026-07-10T13:59:59.999Z", False),
        ("2026-07-10T14:00:00Z", True),
        # The clocks go forward that Sunday, and it still lasts 64 hours.
        ("2026-03-30T06:59:00Z", True),
    ],
)
def test_a_schedule_follows_its_time_zone(settings, now, frozen):
    now = datetime.fromisoformat(now)
    freezes = list(scheduled_freezes(settings(f"[accounts.prod.policy]\nfreezes = [{WEEKEND}]"), now))
    assert bool(refusal(freezes, ["shop"], now)) is frozen


@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("[accounts.prod.policy]\napprovers = []", "approvers"),
        ('[accounts.prod.policy]\napprover = ["ana"]', "approver"),
        ('[accounts.prod.policy]\napprovers = "ana"', "approvers"),
        ('[accounts.prod.policy]\nfreezes = [{cron = "Friday", duration = "1h"}]', "cron expression"),
        ('[accounts.prod.policy]\nfreezes = [{cron = "0 0 * * *", duration = 0}]', "duration"),
        (
            '[accounts.prod.policy]\nfreezes = [{cron = "0 0 * * *", duration = "1h", time_zone = "Berlin"}]',
            "time zone",
        ),
        (f'policy.approvers = ["a"]\n[accounts.live]\n{ACCOUNT}policy.approvers = ["b"]', "different policy"),
        ('[history]\nurl = "mysql://me:s3cret@db/x"', "postgresql://"),
        ('[history]\nurl = "postgresql://me:s3cret@db:port/x"', "postgresql://"),
        ('[history]\nurl = "sqlite:///:memory:"', "sqlite:///FILE"),
    ],
)
def test_settings_that_would_not_do_what_they_say_are_refused(settings, text, blamed):
    with pytest.raises(SettingsError, match=blamed) as refused:
        settings(text)
    assert "s3cret" not in str(refused.value)


def test_a_database_file_is_beside_the_settings(settings, tmp_path):
    url = settings('[history]\nurl = "sqlite:///history.db"').history.url
    assert url.get_secret_value() == f"sqlite:///{tmp_path}/history.db"
