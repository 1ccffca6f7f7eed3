import asyncio
import os
import sys
import webbrowser
from typing import Annotated

import typer

from orchestrator.cli.commands.whoami import report
from orchestrator.cli.output import JsonFlag, tell
from orchestrator.client.client import Client
from orchestrator.client.credentials import configured_url, save_token
from orchestrator.client.http import HttpTransport
from orchestrator.client.login import CodeListener, Login


def command(
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="The browser is on another machine: paste the code that it shows.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Sign in to the server at CLOUDOPS_URL, through your browser."""
    url = configured_url()
    server, login = HttpTransport(url), Login(url)
    asyncio.run(server.require_sign_in())
    if no_browser:
        tell("Open this in a browser, and paste the code that it shows:", login.link())
        code = sys.stdin.readline()
    else:
        with CodeListener() as listener:
            link = login.link(listener.server_port)
            tell("Sign in with your browser. If it does not open, go to:", link)
            webbrowser.open(link)
            code = listener.code()
    token = asyncio.run(server.redeem(login.redemption(code)))
    save_token(url, token)
    if os.environ.get("CLOUDOPS_TOKEN", "").strip():
        tell("warning: Commands use CLOUDOPS_TOKEN, not this session, for as long as it is set.")
    report(asyncio.run(Client(HttpTransport(url, token)).whoami()), as_json)
