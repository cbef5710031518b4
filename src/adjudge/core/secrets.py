"""Keeps keys out of what is stored and shown."""

import os
import re
from collections.abc import Iterable

HIDDEN = "***"
SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|sig|credential|^code$", re.IGNORECASE)
_URL = re.compile(
    r"(\b[a-z][a-z0-9+]{1,15}://)(?:[^/\s]*@)?([^/?#\s]*)([^?#\s]*)([?#][^\s'\"]*)?", re.IGNORECASE
)
_TOKEN = re.compile(r"(?<![^/])(?=[^/]*\d)[^/]{20,}")  # as webhooks have in their paths
KEY_LIKE = re.compile(r"\b(?:sk-|gsk_|AIza|ABSK)[\w*.-]{6,}|(?<=Bearer )\S{8,}")


def without(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN) if len(secret) >= 6 else text
    return text


def scrub(message: str, secrets: Iterable[str] = ()) -> str:
    """Also without the environment's keys, and without the password and query of any URL."""
    keys = [value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) >= 12]
    message = KEY_LIKE.sub(HIDDEN, without([*secrets, *keys], message)[:5000])
    return _URL.sub(lambda url: url[1] + url[2] + _TOKEN.sub(HIDDEN, url[3]), message)
