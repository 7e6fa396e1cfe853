"""Requests to an OpenAI-compatible server: where the key goes, and what is retried."""

import os
import random
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import openai
import tenacity
from attrs import field, frozen

from onsep.errors import BackendError, InputError

from . import MAX_TIMEOUT
from ._address import is_in_the_clear, is_this_machine
from ._caps import Caps
from ._faults import CHECK_ADDRESS, ErrorReply, Malformed, Refused, Unavailable, quotable

_OPENAI = "https://api.openai.com/v1"
ATTEMPTS = 10
# The first pause and the longest, in seconds. Those at a limit add up to over a minute, which is what limits count in.
_PAUSES_AFTER_A_BAD_REPLY, _PAUSES_AFTER_A_FAULT, _PAUSES_AT_A_LIMIT = (0.1, 0.3), (0.1, 20.0), (1.0, 30.0)


@frozen
class Lane:
    """A series of requests. Its `headers` and `fields` keep them where the server has cached their prompt."""

    abandoned: threading.Event = field(factory=threading.Event)
    headers: dict[str, str] = field(factory=dict)
    fields: dict[str, Any] = field(factory=dict)

    def sleep(self, seconds: float) -> None:
        self.abandoned.wait(seconds)


class Turns:
    """Lets any number of requests run together, as long as they are of one kind."""

    def __init__(self) -> None:
        self._running: list[object] = []
        self._changed = threading.Condition()

    @contextmanager
    def of_kind(self, kind: object) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._running or self._running[0] == kind)
            self._running.append(kind)
        try:
            yield
        finally:
            with self._changed:
                self._running.pop()
                self._changed.notify_all()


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
            timeout=min(timeout, MAX_TIMEOUT),
            http_client=openai.DefaultHttpxClient(trust_env=False) if direct else None,
        )
        self.url = str(self._sdk.base_url).rstrip("/")
        self.root = urlsplit(self.url)._replace(path="").geturl()
        self.caps, self.turns = caps, Turns()
        self._reached = False  # something listens at this address
        self._understood = False  # and it has given a usable reply, so the address is right

    def call[T](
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
        except ErrorReply as error:
            raise error.explained(self.url, self._key, self._key_withheld) from None
        except openai.APITimeoutError:
            raise Unavailable(f"{self.url} keeps timing out. Raise --timeout or lower --concurrency.") from None
        except openai.APIConnectionError as error:
            reason = quotable(str(error.__cause__ or error), self._key)
            remedy = "Check that the server is running" + ("." if self._understood else ", and --base-url.")
            raise BackendError(f"Cannot reach {self.url}: {reason}. {remedy}") from None
        return result

    def optional[T](self, path: str, body: dict[str, Any] | None, parse: Callable[[Any], T]) -> T | None:
        """For routes that many servers lack, and that a restricted key may not use."""
        with suppress(Refused, Malformed):
            return self.call(path, body, parse)
        return None

    def _attempt[T](self, path: str, body: dict[str, Any] | None, parse: Callable[[Any], T], lane: Lane) -> T:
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
            if failure := ErrorReply.inside(reply):
                raise failure
            result = parse(reply)
        except openai.APIStatusError as error:
            self._reached = True
            raise ErrorReply(error.status_code, error.body, error.response.headers) from None
        except ValueError, LookupError, TypeError, AttributeError:  # the SDK validates nothing
            remedy = "Try again later." if self._understood else CHECK_ADDRESS
            raise Malformed(
                f"{self.url} keeps answering with something other than a completion, such as a web page or null "
                f"choices. {remedy}"
            ) from None
        self._understood = True
        return result

    def _is_temporary(self, error: BaseException) -> bool:
        if isinstance(error, ErrorReply):
            return error.is_temporary
        if type(error.__cause__).__name__ == "ConnectError" and not self._reached:
            return False  # a wrong address, not an outage
        return isinstance(error, openai.APIConnectionError | Malformed)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, ErrorReply) and error.retry_after is not None:
        return max(0.0, error.retry_after)
    first, longest = _PAUSES_AFTER_A_FAULT
    if isinstance(error, Malformed):
        first, longest = _PAUSES_AFTER_A_BAD_REPLY
    elif isinstance(error, ErrorReply) and error.status == HTTPStatus.TOO_MANY_REQUESTS:
        first, longest = _PAUSES_AT_A_LIMIT
    return random.uniform(0.5, 1) * min(first * 2.0 ** (state.attempt_number - 1), longest)
