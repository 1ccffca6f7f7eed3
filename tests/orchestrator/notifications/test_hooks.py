import asyncio

import pytest
from temporalio.exceptions import ApplicationError

from orchestrator.local.temporal_server import free_ports
from orchestrator.notifications.hooks import Hooks
from orchestrator.notifications.message import Channels, Message, slack_body, tidy
from orchestrator.notifications.pipeline import audiences, undeliverable
from runner.settings import Notifications, SettingsError, load_settings
from tests.support.hook import SECRET, Hook

MESSAGE = Message(id="m", channel="", lines=["Hello"])


def test_users_text_stays_text():
    lines = tidy(["<!here> <https://x|y> &amp;\r\n*a*\u202e\ud800", "", "z" * 5000])

    assert slack_body(Message(id="m", channel="", lines=lines)) == {
        "text": f"&lt;!here&gt; &lt;https://x|y&gt; &amp;amp;  *a*  \n{'z' * 1500}…",
        "mrkdwn": False,
        "unfurl_links": False,
    }


def test_each_hook_hears_once_and_no_hook_means_no_message():
    def chosen(settings, *names):
        return asyncio.run(Hooks(settings).choose(Channels(names=names))).names

    own = {"#Deploys": "http://127.0.0.1:9/own"}
    both = Notifications(url="http://127.0.0.1:9/default", channels=own)
    assert chosen(both, "deploys", "#deploys", "other", "") == ["deploys", ""]
    assert chosen(Notifications(channels=own), "other", "") == []
    assert chosen(Notifications(), "deploys", "") == []


def trouble(url):
    with pytest.raises(ApplicationError) as raised:
        asyncio.run(Hooks(Notifications(url=url)).post(MESSAGE))
    assert (raised.value.non_retryable, raised.value.__context__) == (False, None)
    return raised.value.message


@pytest.mark.parametrize("status", [302, 404, 429, 500])
def test_any_answer_but_success_is_retried(status):
    with Hook() as hook:
        hook.status = status
        assert trouble(hook.url()) == f"The notification hook answered {status}."


def test_a_hook_that_cannot_be_reached_is_retried_and_not_named():
    closed = f"http://127.0.0.1:{free_ports(0)[0]}/{SECRET}"

    assert trouble(closed) == "The notification hook could not be reached (ConnectError)."
    assert trouble(None) == "The notification hook is not in this worker's settings."


def test_the_url_comes_from_the_file_then_the_environment_and_is_never_shown(tmp_path, monkeypatch):
    def load(text, variable):
        (tmp_path / "cloudops.toml").write_text(text)
        monkeypatch.setenv("CLOUDOPS_CONFIG", str(tmp_path / "cloudops.toml"))
        monkeypatch.setenv("CLOUDOPS_NOTIFICATION_URL", variable)
        return load_settings()

    url = f"http://127.0.0.1:9/{SECRET}"
    assert load("", "").notifications.url is None
    assert load("", f"{url}\n").notifications.url.get_secret_value() == url
    settings = load(f'[notifications]\nurl = "{url}/file"', url)
    assert settings.notifications.url.get_secret_value() == f"{url}/file"
    assert SECRET not in repr(settings) + settings.model_dump_json()
    with pytest.raises(SettingsError, match=r"notifications\.url.*http") as raised:
        load("", SECRET)
    assert SECRET not in str(raised.value)


def test_a_pipeline_s_entries_say_who_hears_what():
    entries = [
        {"type": "slack", "address": "a", "when": ["pipeline.failed"], "message": {"pipeline.failed": {"text": "Oh"}}},
        {"type": "Slack", "address": "b", "when": "pipeline.complete", "message": "odd"},
        {"type": "email", "address": "c", "when": ["pipeline.starting"]},
        None,
    ]

    assert audiences(entries, "pipeline.starting") == {}
    assert audiences(entries, "pipeline.failed") == {"Oh": ["a"]}
    assert audiences(entries, "pipeline.complete") == {"": ["b"]}
    assert audiences([], "pipeline.starting") == {"": [""]}
    assert undeliverable(entries) == ["email", "untyped"]
