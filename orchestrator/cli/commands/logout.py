from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.client.credentials import configured_url, forget_token


def command(as_json: JsonFlag = False) -> None:
    """Forget the session that `login` saved for CLOUDOPS_URL."""
    url = configured_url()
    forgotten = forget_token(url)
    if as_json:
        print_json({"url": url, "signedOut": forgotten})
    else:
        show(f"Signed out of {url}." if forgotten else f"You were not signed in to {url}.")
