"""What a server's error means, and what to do about it.

A status alone says little: 403 can be a wrong key, a flagged prompt, a long one, or a model without log-probabilities.
So the cause is read from the server's own words.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

from onsep.errors import BackendError

CHECK_ADDRESS = "Check that --base-url is the API's address, which usually ends in /v1."
_LONGEST_WAIT = 300  # seconds
_LONGEST_REASON = 400  # characters
_KEY_END, _KEY_RUN = 4, 8  # so many characters from either end of a key, or from anywhere in it, are a quotation


class Cause(Enum):
    BUSY = auto()
    BILLING = auto()
    FILTER = auto()
    OVERFLOW = auto()
    LOGPROBS = auto()
    KEY = auto()
    MODEL = auto()
    ADDRESS = auto()
    OTHER = auto()


_BILLING = "insufficient_quota|credit_balance|(usage|spend)_limit|(budget|key) limit exceeded"
# The first that matches is the cause.
_WORDINGS = {
    Cause.FILTER: "content.(filter|policy|management)|content exists risk|was flagged|moderation|data.?inspection",
    Cause.OVERFLOW: (
        r"context.(length|size|window)|maximum model length|too.long|too many tokens|\Winputs\W (tokens|must have less)"
    ),
    Cause.LOGPROBS: "logprobs|top_n_tokens",
    Cause.BILLING: "billing",
    Cause.KEY: r"api.?key|authenticat|unauthori[sz]ed|credential|scopes?\b|insufficient permission",
    Cause.MODEL: "model|deployment|no endpoints found",
}
_REMEDIES = {
    Cause.BUSY: "Retrying did not help. Try again later, or with a lower --concurrency.",
    Cause.BILLING: "The account is out of credit or over its limit. Check its billing.",
    Cause.FILTER: "Its content filter refused the prompt. Choose a model or server without one.",
    Cause.OVERFLOW: "Choose a --model with a longer context.",
    Cause.LOGPROBS: "Choose a --model that gives log-probabilities; docs/backends.md lists some.",
    Cause.KEY: "Set OPENAI_API_KEY to a key for this model.",
    Cause.MODEL: "Check --model.",
    Cause.ADDRESS: CHECK_ADDRESS,
    Cause.OTHER: "If that does not say what to change, try another --model or --route.",
}
_KEY_WITHHELD = (
    "OPENAI_API_KEY is not sent to another machine over plain HTTP. Use an https address, or add "
    "--send-key-over-http if you trust the network."
)


class Malformed(BackendError):
    """A 200 that is no usable answer. Proxies and sampled end-of-text tokens cause these now and then."""


class Unavailable(BackendError):
    """A fault that retrying might have cured, and did not."""


class Failed(Unavailable):
    """The server failed each time with an error of its own, which is also how a broker passes on some refusals."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Refused(BackendError):
    """The server will not take this request as it is."""

    def __init__(self, message: str, cause: Cause = Cause.OTHER, status: int = 400, reason: str = "") -> None:
        super().__init__(message)
        self.cause, self.status, self.reason = cause, status, reason


class ErrorReply(Exception):
    """An error as a server gave it. It may quote the key, so only `explained` may reach a user."""

    def __init__(self, status: int, error: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        fields = error if isinstance(error, dict) else {}
        self.status, self.reason = status, _reason(error)
        metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
        # OpenRouter puts the headers of a limit, and its own name for the error, into the body.
        headers = {
            name.lower(): value for name, value in {**(metadata.get("headers") or {}), **(headers or {})}.items()
        }
        self.retry_after = _retry_after(headers)
        if self.retry_after is None and status == HTTPStatus.TOO_MANY_REQUESTS:
            self.retry_after = _until_reset(headers)
        typed = _named_cause(str(metadata.get("error_type")))
        words = f"{self.reason} {fields.get('code')} {fields.get('type')}"
        self.cause = typed if typed in (Cause.FILTER, Cause.OVERFLOW) else self._find_cause(words.lower())

    @classmethod
    def inside(cls, reply: Any) -> ErrorReply | None:
        """An error under status 200, as OpenRouter gives once a provider has started, or a reply that was filtered."""
        if not isinstance(reply, dict):
            return None
        for part in (reply, *(reply.get("choices") or [])):
            if error := part.get("error"):
                code = error.get("code") if isinstance(error, dict) else None
                return cls(code if isinstance(code, int) else HTTPStatus.BAD_GATEWAY, error)
            if part.get("finish_reason") == "content_filter":
                return cls(HTTPStatus.OK, "The reply was withheld by the content filter")
        return None

    @property
    def is_temporary(self) -> bool:
        return self.cause is Cause.BUSY and (self.retry_after or 0) <= _LONGEST_WAIT

    def explained(self, url: str, key: str, key_withheld: bool) -> BackendError:
        reason, remedy = quotable(self.reason, key), _REMEDIES[self.cause]
        denied = self.cause is Cause.KEY or (self.cause is Cause.OTHER and self.status == HTTPStatus.FORBIDDEN)
        if key_withheld and denied:
            remedy = _KEY_WITHHELD
        message = f"{url} answered {self.status:d}: {reason or 'it gave no reason'}. {remedy}"
        if self.cause is Cause.BUSY:
            return Failed(message, reason) if self.status >= HTTPStatus.INTERNAL_SERVER_ERROR else Unavailable(message)
        if self.cause is Cause.BILLING:
            return BackendError(message)
        return Refused(message, self.cause, self.status, reason)

    def _find_cause(self, words: str) -> Cause:
        status = self.status
        if status == HTTPStatus.PAYMENT_REQUIRED:
            # OpenRouter names a wait when the credit is only tied up by requests in flight.
            return Cause.BILLING if self.retry_after is None else Cause.BUSY
        if re.search(_BILLING, words):
            return Cause.BILLING
        if status == HTTPStatus.UNAUTHORIZED:
            return Cause.KEY
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return Cause.OVERFLOW
        named = _named_cause(words)
        passing = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
        failed = status >= HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.NOT_IMPLEMENTED
        if passing or (failed and named is not Cause.FILTER):
            return Cause.BUSY
        return named or (Cause.ADDRESS if lacks_route(status) else Cause.OTHER)


def _named_cause(words: str) -> Cause | None:
    return next((cause for cause, wording in _WORDINGS.items() if re.search(wording, words)), None)


def lacks_route(status: int) -> bool:
    return status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)


def quotable(text: str, key: str) -> str:
    """A server's text on one line, without the escape codes that a terminal would obey, or any part of the key."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if key:
        parts = {key[:_KEY_END], key[-_KEY_END:], *(key[i : i + _KEY_RUN] for i in range(len(key) - _KEY_RUN))}
        words = re.split(r"""([\s"',]+)""", text.replace(key, "[key]"))
        text = "".join("[key]" if any(part in word for part in parts) else word for word in words)
    return " ".join(text.split())[:_LONGEST_REASON].rstrip(".")


def _reason(error: object) -> str:
    """The error's message, followed by the provider's own where a broker passes that on."""
    if isinstance(error, str):
        with suppress(ValueError):
            error = json.loads(error)
    if not isinstance(error, dict):
        return "" if error is None else str(error)
    own = _reason(error.get("error") or error.get("message") or error.get("detail")) or str(error)
    metadata = error.get("metadata")
    passed_on = _reason(metadata.get("raw")) if isinstance(metadata, dict) else ""
    return f"{own}: {passed_on}" if passed_on else own


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """OpenRouter gives the end of a limit in Unix milliseconds. Read so, another server's is long past."""
    with suppress(KeyError, TypeError, ValueError):
        if (seconds := float(headers["x-ratelimit-reset"]) / 1000 - time.time()) > 0:
            return seconds
    return None
