"""Sends JSON through an official SDK, which knows the sign-in, the proxies and the version headers.

Requests go through the SDK's plain `post`: its typed methods cost more CPU than all the rest of a call.
"""

import asyncio
import inspect
import json
import os
import re
from base64 import b64encode
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from adjudge.core.errors import JudgeError
from adjudge.core.secrets import KEY_LIKE
from adjudge.core.text import clip
from adjudge.judges.llm.faults import Fault, Kind
from adjudge.judges.llm.per_loop import PerLoop
from adjudge.judges.llm.providers import Endpoint

THREADS = 64  # for a user's blocking client
_CONNECT_SECONDS = 5
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
# These tell the SDK's makers about the user's machine, and take a fifth of the CPU time of a call.
_ABOUT_US = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # with names in lower case
    text: str


class Transport:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str]) -> None:
        self._endpoint, self._headers = endpoint, dict(headers)
        if endpoint.parts.username and endpoint.client is None:
            login = unquote(f"{endpoint.parts.username}:{endpoint.parts.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self._clients = PerLoop(self._connect)
        self._threads = PerLoop(lambda: ThreadPoolExecutor(THREADS, "adjudge-client"))
        self.blocking = endpoint.client is not None and not inspect.iscoroutinefunction(endpoint.client.post)

    def open(self) -> Any:
        return self._endpoint.client or self._clients.get()

    async def request(
        self, method: str, path: str, headers: Mapping[str, Any] = {}, **content: Any
    ) -> Response:
        """Any HTTP reply is returned. Raises Fault if there is none."""
        import httpx2

        client = self.open()
        ours = self._endpoint.client is None  # a user's client may rewrite the path and the body
        # Converse lives outside the SDK's base path. For the rest, this saves joining the two each time.
        if path.startswith("/") and (ours or self._endpoint.provider.wire == "converse"):
            path = self._endpoint.url + path
        if ours and "body" in content and "files" not in content:
            content["content"] = _to_json(content.pop("body")).encode()
        options = {"max_retries": 0, "headers": self._headers | dict(headers)}
        if "params" in content:
            options["params"] = content.pop("params")
        send = partial(getattr(client, method), path, cast_to=httpx2.Response, options=options, **content)
        try:
            response = await (
                asyncio.wrap_future(self._threads.get().submit(send)) if self.blocking else send()
            )
        except Exception as error:
            response = getattr(error, "response", None)
            if not hasattr(response, "status_code"):
                raise self._fault(error) from None
        return Response(response.status_code, dict(response.headers.items()), response.text)

    def scrub(self, message: str) -> str:
        """Servers echo keys in their errors, and errors end up in reports."""
        parts = self._endpoint.parts
        queried = [value for _, value in parse_qsl(parts.query)]
        for secret in (self._endpoint.key, unquote(parts.password or ""), *queried, *self._headers.values()):
            if secret and len(secret) >= 4:
                message = re.sub(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", "[key]", message)
        return clip(KEY_LIKE.sub("[key]", message), 400)

    async def aclose(self) -> None:
        if threads := self._threads.pop():
            threads.shutdown(wait=False, cancel_futures=True)
        if client := self._clients.pop():
            await client.close()

    def _connect(self) -> Any:
        self._endpoint.check_ready()
        return (_anthropic if self._endpoint.provider.wire == "anthropic" else _openai)(self._endpoint)

    def _fault(self, error: Exception) -> Exception:
        families = {kind.__name__ for kind in type(error).__mro__}
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        if families & {"APIConnectionError", "HTTPError", "ClientError", "OSError"}:
            if isinstance(cause, ConnectionRefusedError):
                return Fault(Kind.BROKEN, "the connection was refused")
            return Fault(Kind.BROKEN, str(cause) or type(cause).__name__)
        # The SDK could not even send it: cloud credentials are missing, or the client is closed.
        return JudgeError(f"{self._endpoint.name}:{self._endpoint.model} failed: {self.scrub(str(error))}")


def _common(endpoint: Endpoint, sdk: Any, headers: Mapping[str, Any] = {}) -> dict[str, Any]:
    # Plain HTTP needs no certificates loaded. A redirect could take the key to another host.
    secure = endpoint.parts.scheme == "https" or any(name.lower().endswith("_proxy") for name in os.environ)
    return {
        "http_client": sdk.DefaultAioHttpClient(verify=secure, follow_redirects=False),
        "timeout": sdk.Timeout(None, connect=_CONNECT_SECONDS),
        "default_query": dict(parse_qsl(endpoint.parts.query)),
        "default_headers": {f"X-Stainless-{name}": sdk.omit for name in _ABOUT_US} | dict(headers),
    }


def _anthropic(endpoint: Endpoint) -> Any:
    import anthropic

    key = endpoint.key or "none"  # else the SDK would look for one itself
    return anthropic.AsyncAnthropic(api_key=key, base_url=endpoint.url, **_common(endpoint, anthropic))


def _openai(endpoint: Endpoint) -> Any:
    import openai

    if endpoint.provider.name == "bedrock" and endpoint.official and not endpoint.key:
        from openai.providers import bedrock

        try:
            signer = bedrock(region=endpoint.region, base_url=endpoint.url)
            return openai.AsyncOpenAI(provider=signer, **_common(endpoint, openai))
        except openai.OpenAIError as error:
            raise JudgeError(f"Bedrock needs AWS_BEARER_TOKEN_BEDROCK or AWS credentials: {error}") from None
    key = endpoint.key or "none"
    headers: dict[str, Any] = {}
    if not endpoint.key_source.startswith("OPENAI_"):
        # The SDK adds these from the environment, where they are meant for OpenAI alone.
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = [
            "OpenAI-Organization",
            "OpenAI-Project",
            *(line.partition(":")[0].strip() for line in custom),
        ]
        headers = {name: openai.omit for name in names if name.lower() not in ("", "authorization")}
        headers["Authorization"] = f"Bearer {key}"
    return openai.AsyncOpenAI(
        api_key=key, admin_api_key="", base_url=endpoint.url, **_common(endpoint, openai, headers)
    )
