"""The manual's recipes, at a real OpenID Connect server that gives the claims which each issuer documents."""

import re
import tomllib
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import pytest
from oidc_provider_mock import _app

from orchestrator.auth import claims
from orchestrator.local.testing import LocalStack
from runner.auth_settings import AuthSettings
from tests.support.sign_in import CurrentOpenIDCode, browser, issuing, site_on, team_settings, whoami

MANUAL = (Path(__file__).parents[3] / "docs/operate/sign-in.md").read_text()
DANA = {"email": "dana@example.com", "email_verified": True}
OBJECT_ID = "5f1c0d0e-7a57-4c0b-9d5e-0123456789ab"
ON_ENTRA = {"oid": OBJECT_ID, "tid": "00000000-0000-0000-0000-000000000000", "email": "ana@example.com"}
ENTRA, COGNITO = "Microsoft Entra ID", "Amazon Cognito"


@pytest.fixture(scope="module")
def issuer():
    with issuing() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def stack(_cloudops_servers):
    return LocalStack(_cloudops_servers)


@pytest.fixture
def following(stack, issuer, monkeypatch):
    @contextmanager
    def site(heading, **changes):
        table = tomllib.loads(re.search(rf"### {heading}\n.*?```toml\n(.*?)```", MANUAL, re.DOTALL)[1])["auth"]
        if table["issuer"] == claims.GOOGLE:
            monkeypatch.setattr(claims, "GOOGLE", issuer.url)
        # Each request renews the session, so what is checked holds for a renewal too.
        auth = AuthSettings.model_validate(table | {"issuer": issuer.url, "renew_minutes": 1e-9} | changes)
        with site_on(stack, issuer, team_settings(issuer, auth=auth)) as site:
            yield site

    return site


def signed_in(site, **given):
    """The name and the groups, or else the refusal's text."""
    site.issuer.set_user("someone", **given)
    with browser() as http:
        reply = site.through_issuer(http, f"{site.url}/auth/login", "someone")
    if "cloudops" not in reply.cookies:
        assert reply.status_code == 401, reply.text
        return reply.text
    identity = whoami(site, reply.cookies["cloudops"]).json()["identity"]
    return identity["name"], identity["groups"]


def asked_of_the_issuer(site):
    with browser() as http:
        query = urlsplit(http.get(f"{site.url}/auth/login").headers["location"]).query
    return {name: value for name, (value,) in parse_qs(query).items()}


def id_tokens_with(only):
    return patch.object(CurrentOpenIDCode, "generate_user_info", lambda _, user, scope: {"sub": user.sub} | only)


def user_info_with(only):
    return patch.object(_app, "_user_claims_for_scope", lambda user, scope: {"sub": user.sub} | only)


def test_oktas_thin_id_token_is_filled_in_from_user_info(following, monkeypatch):
    offered = (*_app.Client.SCOPES_SUPPORTED, "groups", "offline_access")
    monkeypatch.setattr(_app.Client, "SCOPES_SUPPORTED", offered)
    with following("Okta") as site, id_tokens_with({"email": "dana@example.com"}):
        assert asked_of_the_issuer(site)["scope"] == "openid email profile groups offline_access"
        assert signed_in(site, **DANA, groups=["engineers"]) == ("dana@example.com", ["engineers"])


def test_user_info_counts_only_for_the_same_person_and_the_same_address(following):
    with following("Okta") as site, id_tokens_with({"email": "ana@example.com"}):
        with user_info_with(DANA | {"sub": "another", "email": "ana@example.com", "groups": ["release"]}):
            assert "did not sign you in" in signed_in(site)
        assert "does not say that your email address is verified" in signed_in(site, **DANA)


def test_on_entra_the_name_is_the_object_id_and_never_what_can_be_edited(following):
    with following(ENTRA) as site:
        assert signed_in(site, **ON_ENTRA, roles=["engineers"]) == (OBJECT_ID, ["engineers"])
    for name_claim in ("email", "preferred_username"):
        with following(ENTRA, name_claim=name_claim, trust_email=True) as site:
            assert "does not prove who you are" in signed_in(site, **ON_ENTRA, preferred_username="ana@example.com")


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_overflowed_are_refused_and_not_taken_for_none(following, overage):
    with following(ENTRA, groups_claim="groups") as site:
        assert "more groups than the issuer sends" in signed_in(site, **ON_ENTRA, **overage)
    with following(ENTRA) as site:
        assert signed_in(site, **ON_ENTRA, **overage, roles=["staff"]) == (OBJECT_ID, ["staff"])


def test_on_google_only_the_workspaces_own_accounts_sign_in(following):
    with following("Google") as site:
        asked = asked_of_the_issuer(site)
        assert (asked["access_type"], asked["prompt"], asked["scope"]) == ("offline", "consent", "openid email profile")
        assert signed_in(site, **DANA, hd="example.com") == ("dana@example.com", [])
        for other in ({}, {"hd": "example.com.evil.example"}):
            assert "lacks the hd" in signed_in(site, **DANA, **other)


def test_on_google_a_personal_account_cannot_pass_for_a_companys_address_even_with_no_hd_required(following):
    with following("Google", claims={}) as site:
        assert "personal Google account" in signed_in(site, **DANA)
        assert signed_in(site, email="dana@gmail.com", email_verified=True) == ("dana@gmail.com", [])


def test_cognitos_groups_come_from_its_id_token_and_it_is_asked_for_no_scope_that_it_lacks(following):
    with following(COGNITO) as site, user_info_with(DANA | {"email_verified": "true"}):
        assert asked_of_the_issuer(site)["scope"] == "openid email profile"
        with id_tokens_with(DANA | {"cognito:groups": ["engineers"]}):
            assert signed_in(site) == ("dana@example.com", ["engineers"])
        with id_tokens_with(DANA | {"email_verified": False}):
            assert "has not verified" in signed_in(site)


def test_trust_email_takes_an_address_with_no_verdict_but_not_one_that_is_unverified(following):
    with following(COGNITO, trust_email=True) as site:
        assert signed_in(site, email="dana@example.com") == ("dana@example.com", [])
        assert "has not verified" in signed_in(site, email="dana@example.com", email_verified=False)
