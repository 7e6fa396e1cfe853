"""Requests to an OpenAI-compatible server: where the key goes, what is retried, and what errors say."""

import os
import random
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
import tenacity
from attrs import field, frozen

from onsep.errors import BackendError, InputError

from ._address import is_in_the_clear, is_this_machine
from ._caps import Caps

T = TypeVar("T")
_OPENAI = "https://api.openai.com/v1"
ATTEMPTS = 10
_LONGEST_WAIT = 300
_BILLING = re.compile("insufficient_quota|credit_balance|(usage|spend)_limit|billing")
_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum model length|too long|too many tokens", re.IGNORECASE)


class Malformed(BackendError):
    """A 200 that is no usable answer. Proxies and sampled end-of-text tokens cause these now and then."""


class Refused(BackendError):
    """The server will not take this request as it is."""

    def __init__(self, message: str, status: int = 400, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason
        self.overflow = status == 413 or bool(_OVERFLOW.search(reason))


class Unavailable(BackendError):
    """A fault that retrying might have cured, and did not."""


@frozen
class Lane:
    """A series of requests. Its `headers` and `fields` keep them where the server has cached their prompt."""

    abandoned: threading.Event = field(factory=threading.Event)
    headers: dict[str, str] = field(factory=dict)
    fields: dict[str, Any] = field(factory=dict)

    def sleep(self, seconds: float) -> None:
        self.abandoned.wait(seconds)


class Client:
    def __init__(self, base_url: str | None, timeout: float, caps: Caps, send_key_over_http: bool) -> None:
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not base_url and not self._key:
            raise InputError("Set OPENAI_API_KEY to use OpenAI, or give --base-url for another server.")
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError("OPENAI_API_KEY has a space or a character that no key has. Set it again.")
        if base_url and not re.fullmatch(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?", base_url):
            raise InputError(
                "--base-url must look like http://127.0.0.1:8080/v1, with no password or query. "
                "Keys go in OPENAI_API_KEY."
            )
        base_url = base_url or _OPENAI
        self._key_withheld = bool(self._key) and is_in_the_clear(base_url) and not send_key_over_http
        # A proxy named in the environment would carry plain HTTP for this machine to another one.
        direct = base_url.startswith("http:") and is_this_machine(base_url)
        self._sdk = openai.OpenAI(
            base_url=base_url,
            api_key=self._key if self._key and not self._key_withheld else "none",  # the SDK refuses an empty key
            max_retries=0,  # its own retries would multiply ours
            timeout=timeout,
            http_client=openai.DefaultHttpxClient(trust_env=False) if direct else None,
        )
        self.url = str(self._sdk.base_url).rstrip("/")
        self.root = urlsplit(self.url)._replace(path="").geturl()
        self.caps = caps
        self._reached = False

    def call(
        self,
        path: str,
        body: dict[str, Any] | None,
        parse: Callable[[Any], T],
        lane: Lane | None = None,
        attempts: int = ATTEMPTS,
    ) -> T:
        """POST `body`, or GET without one, until `parse` accepts the reply or retrying cannot help."""
        lane = lane or Lane()
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_temporary),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_wait,
            sleep=lane.sleep,
            reraise=True,
        )
        try:
            result: T = retrying(self._attempt, path, body, parse, lane)
        except openai.APIError as error:
            raise self._explain(error) from None
        return result

    def optional(self, path: str, body: dict[str, Any] | None, parse: Callable[[Any], T]) -> T | None:
        """For routes that many servers lack, and that a restricted key may not use."""
        with suppress(Refused, Malformed):
            return self.call(path, body, parse)
        return None

    def _attempt(self, path: str, body: dict[str, Any] | None, parse: Callable[[Any], T], lane: Lane) -> T:
        if lane.abandoned.is_set():
            raise CancelledError
        if path.endswith("completions"):
            self.caps.count_request()
        try:
            if body is None:
                reply = self._sdk.get(path, cast_to=object)
            else:
                reply = self._sdk.post(path, cast_to=object, body=body | lane.fields, options={"headers": lane.headers})
            self._reached = True
            return parse(reply)
        except (ValueError, LookupError, TypeError, AttributeError):  # the SDK validates nothing
            raise Malformed(
                f"{self.url} keeps answering with something other than a completion, such as a web page or null "
                "choices. Check that --base-url is the API's address, which usually ends in /v1."
            ) from None

    def _is_temporary(self, error: BaseException) -> bool:
        if isinstance(error, openai.APIStatusError):
            passing = error.status_code in (408, 409, 429) or (error.status_code >= 500 and error.status_code != 501)
            return passing and not _is_billing(error) and (_retry_after(error) or 0) <= _LONGEST_WAIT
        if type(error.__cause__).__name__ == "ConnectError" and not self._reached:
            return False  # a wrong address, not an outage
        return isinstance(error, openai.APIConnectionError | Malformed)

    def _explain(self, error: openai.APIError) -> BackendError:
        if isinstance(error, openai.APITimeoutError):
            return Unavailable(f"{self.url} timed out {ATTEMPTS} times. Raise --timeout or lower --concurrency.")
        if not isinstance(error, openai.APIStatusError):
            return BackendError(f"Cannot reach {self.url}. Check that the server is running, and --base-url.")
        status = error.status_code
        reason = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
        # A terminal would obey the escape codes in a server's text.
        reason = "".join(character if character.isprintable() else " " for character in reason)
        reason = " ".join((reason.replace(self._key, "[key]") if self._key else reason).split())[:300].rstrip(".")
        said = f"{self.url} answered {status}: {reason}."
        if status in (401, 403) and self._key_withheld:
            return Refused(
                f"{self.url} wants a key ({status}), and OPENAI_API_KEY is not sent to another machine over plain "
                "HTTP. Use an https address, or add --send-key-over-http if you trust the network.",
                status,
            )
        if status in (401, 403):  # the reply may quote a part of the key
            return Refused(f"{self.url} refused access ({status}). Set OPENAI_API_KEY to a key for this model.", status)
        if _is_billing(error):
            return BackendError(f"{said} The account is out of credit or over its limit. Check its billing.")
        if status == 429 or (status >= 500 and status != 501):
            return Unavailable(f"{said} Retrying did not help. Try again later, or with a lower --concurrency.")
        return Refused(
            f"{said} Check --model, and that --base-url ends in /v1.", status, f"{reason} {error.code} {error.type}"
        )


def _is_billing(error: openai.APIStatusError) -> bool:
    return error.status_code == 402 or bool(_BILLING.search(f"{error.type} {error.code}"))


def _retry_after(error: BaseException | None) -> float | None:
    if isinstance(error, openai.APIStatusError):
        headers = error.response.headers
        with suppress(KeyError, ValueError):
            return float(headers["retry-after-ms"]) / 1000
        with suppress(KeyError, ValueError):
            return float(headers["retry-after"])
        with suppress(KeyError, ValueError):
            return float(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if (asked := _retry_after(error)) is not None:
        return max(0.0, asked)
    return random.uniform(0.5, 1) * min(0.05 * 2.0**state.attempt_number, 0.3 if isinstance(error, Malformed) else 20)
