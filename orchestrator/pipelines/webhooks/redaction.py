"""Takes secrets out of a reply, in each of the forms in which servers echo them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

MARK = "[secret]"
# Anything shorter would be found in innocent text.
SHORTEST_FRAGMENT = 6


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replaces each secret, whether it is plain, escaped for JSON or a URL, or inside base64."""
    for secret in secrets:
        # The last word, since a server that echoes "Bearer TOKEN" often leaves out the scheme.
        for token in secret.split()[-1:]:
            for plain in (token, json.dumps(token)[1:-1], *_basic_login(secret)):
                text = re.sub(_maybe_url_encoded(plain), MARK, text)
            for fragment in _base64_fragments(token):
                # The characters at each end hold some of its bits too.
                text = re.sub(rf"[\w+/-]?{_maybe_url_encoded(fragment)}[\w+/-]?=*", MARK, text)
    return text


def _maybe_url_encoded(text: str) -> str:
    """A pattern in which any character may be percent-encoded, once or twice."""
    encoded = ("".join(f"%(?:25)?(?i:{byte:02x})" for byte in each.encode(errors="replace")) for each in text)
    return "".join(f"(?:{codes}|{re.escape(each)})" for each, codes in zip(text, encoded, strict=True))


def _base64_fragments(token: str) -> Iterator[str]:
    """The characters that depend on the token alone, for each of the three ways in which it can be aligned."""
    raw = token.encode(errors="replace")
    for offset in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            fragment = encode(bytes(offset) + raw).decode()[(offset * 4 + 2) // 3 : (offset + len(raw)) * 4 // 3]
            if len(fragment) >= SHORTEST_FRAGMENT:
                yield fragment


def _basic_login(secret: str) -> list[str]:
    """The user:password inside a Basic header, and the password."""
    with suppress(ValueError):
        scheme, token = secret.split()
        login = base64.b64decode(token, validate=True).decode() if scheme.lower() == "basic" else ""
        return [each for each in (login, login.partition(":")[2]) if len(each) >= SHORTEST_FRAGMENT]
    return []
