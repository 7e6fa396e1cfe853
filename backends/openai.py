"""Any OpenAI-compatible endpoint."""

import hashlib
import re
import threading
from collections.abc import Iterator, Sequence

from onsep.errors import BackendError, InputError
from onsep.scoring.scorer import Declined, LogitScorer, Request, Scored, Scores, TooLong
from onsep.scoring.threads import in_threads
from onsep.scoring.tree import prefix_groups
from onsep.scoring.walk import MAX_BILLINGS, Top, Walk

from ._caps import Caps, Cost
from ._faults import Cause, Failed, Refused
from ._http import Client, Lane
from ._negotiate import PROBE, find_route, with_short_lists
from ._routes import Reply, Route, along_reply
from ._server import Server

_FILLER = " 1 x"  # at least two tokens in any vocabulary
_FILLER_REPEATS = (8, 256)  # the longer one outweighs any difference between the templates of a broker's providers
_PROBE_ATTEMPTS = 3
_READING_VERSION = 3  # raised when a fix changes what is read from a reply, so that the cache gives no older score
_SPACED_PROBE = "21 22 23 24 25 26"


class OpenAIScorer(LogitScorer):
    """Label probabilities from a server's lists of likely tokens. The key is read from OPENAI_API_KEY.

    `model` may be left out if the server has only one. `route` is "completions", "chat" or "auto". If `billed`,
    a prompt is sent at most three times; that is assumed unless the server is plainly the user's own.
    The scorer stops at `max_requests` requests, or once the server has counted `max_tokens` prompt tokens.
    The key crosses a network in plain HTTP only with `send_key_over_http`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        route: str = "auto",
        billed: bool | None = None,
        top_logprobs: int = 20,
        concurrency: int = 4,
        timeout: float = 120,
        max_requests: int | None = None,
        max_tokens: int | None = None,
        send_key_over_http: bool = False,
    ) -> None:
        if route not in ("auto", "completions", "chat") or min(top_logprobs, concurrency) < 1 or timeout <= 0:
            raise InputError("route must be auto, completions or chat, and the numbers must be above 0.")
        self._client = client = Client(base_url, timeout, Caps(max_requests, max_tokens), send_key_over_http)
        self._server = server = Server(client, model)
        self._route, probe = find_route(client, server.model, route, top_logprobs, server.is_broker)
        if max_tokens and not probe.prompt_tokens:
            raise InputError(f"{client.url} counts no tokens, so --max-tokens cannot hold. Use --max-requests.")
        server.find_replicas(self._route)
        completions = not self._route.chat
        self._billed = not server.is_own if billed is None else billed
        self._lists = completions and not self._billed and server.takes_lists(self._route)
        self._by_id = completions and server.lists_chosen_tokens(self._route)
        self._whole_numbers = any(re.search(r"\d\d", token) for token in probe.tops[0])
        self._space_is_a_token = completions and self._likeliest_after(_SPACED_PROBE) == " "
        self._lanes = min(concurrency, server.slots or concurrency)
        self._verified = (len(PROBE), probe.prompt_tokens)  # characters and tokens known to arrive whole
        self.context_limit = server.context_limit
        self.identity = self._describe()

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        abandoned = threading.Event()

        def work(group: list[Request], number: int) -> Iterator[Scored]:
            # A group's prompts go in turn, since a server recomputes a prefix that two requests bring at once.
            lane = self._server.lane(number, abandoned)
            for request in group:
                yield request, self._score(request, self._route, lane)

        return in_threads(work, prefix_groups(list(dict.fromkeys(requests)), self._lanes), self._lanes, abandoned)

    def _score(self, request: Request, route: Route, lane: Lane) -> Scores | TooLong | Declined:
        try:
            with self._client.caps.admit(self._worst_cost(request)):
                return self._read(request, route, lane)
        except Refused as error:
            if error.cause is Cause.OVERFLOW:
                return TooLong()
            if error.cause is Cause.FILTER:
                return Declined(error.reason)
            # A broker may pass this prompt to a stricter provider than the one that answered the probe.
            if shorter := with_short_lists(route, error):
                return self._score(request, shorter, lane)
            return self._declined(error, route, lane)
        except Failed as error:
            return self._declined(error, route, lane)

    def _declined(self, error: Refused | Failed, route: Route, lane: Lane) -> Declined:
        """Refusals have too many wordings to list. If the server still answers another prompt, it was this one."""
        try:
            route.ask(self._client, [PROBE], lane, attempts=_PROBE_ATTEMPTS)
        except BackendError:
            raise error from None
        return Declined(error.reason)

    def _read(self, request: Request, route: Route, lane: Lane) -> Scores:
        # A trailing space is a token of its own in some vocabularies and a part of the label in others.
        numbered = all(label.isdecimal() for label in request.labels)  # a word always takes its space along
        keep_space = route.chat or (self._space_is_a_token and numbered)
        prompt = request.prompt if keep_space else request.prompt.rstrip(" ")
        labels = [request.prompt[len(prompt) :] + label for label in request.labels]
        endings = [label + request.terminator for label in labels]
        walk = Walk(labels, request.terminator, route.top, self._whole_numbers)
        replies: list[Reply] = []

        def continue_prompt(texts: list[str]) -> list[Top]:
            known = len(replies)
            for batch in [texts] if self._lists else [[text] for text in texts]:
                rests = [ending[len(text) :] for text in batch for ending in endings if ending.startswith(text)]
                chosen = self._server.token_ids(rests) if self._by_id else None
                replies.append(route.ask(self._client, [prompt + text for text in batch], lane, chosen))
            return [top for reply in replies[known:] for top in reply.tops]

        if route.chat:
            replies.append(route.ask(self._client, [prompt], lane, in_words=not numbered))
            tops = along_reply(replies[0], request.terminator)
            reading = walk.in_full(lambda texts: [tops.get(text) for text in texts])
        elif self._billed:
            reading = walk.sparingly(continue_prompt)
        else:
            reading = walk.in_full(continue_prompt, look_ahead=self._lists)
        replies += self._verify_whole(prompt, replies, route, lane)
        computed = sum(reply.prompt_tokens - reply.cached_tokens for reply in replies)
        return Scores(reading.logprobs, replies[0].prompt_tokens, computed, len(replies), reading.unseen)

    def _verify_whole(self, prompt: str, replies: list[Reply], route: Route, lane: Lane) -> list[Reply]:
        """On each longest prompt so far, check that the server's token count still grows with the text."""
        tokens, characters = replies[0].prompt_tokens, len(prompt)
        known_characters, known_tokens = self._verified
        if not tokens or (characters <= known_characters and tokens <= known_tokens):
            return []
        further: list[Reply] = []
        # The walk's own requests were longer than the prompt. The count for a list may be a sum, and shows nothing.
        if not any(len(reply.steps) == 1 and reply.prompt_tokens > tokens for reply in replies):
            for repeats in _FILLER_REPEATS:
                try:
                    further.append(route.ask(self._client, [prompt + _FILLER * repeats], lane))
                except Refused as error:
                    if error.cause is Cause.OVERFLOW:  # a server that refuses long prompts does not cut them
                        return further
                    raise
                if further[-1].prompt_tokens >= tokens + repeats:
                    break
            else:
                raise BackendError(
                    f"The server cuts prompts to about {tokens} tokens without saying so. Give it a longer context "
                    "(for Ollama, OLLAMA_CONTEXT_LENGTH), or lower --history-length."
                )
        known_characters, known_tokens = self._verified  # another lane may have raised them meanwhile
        self._verified = max(known_characters, characters), max(known_tokens, tokens)
        return further

    def _worst_cost(self, request: Request) -> Cost:
        """A token has a character or more, and one more request may be spent on `_verify_whole`."""
        endings = [label + request.terminator for label in request.labels]
        if self._route.chat or self._billed:
            requests = sendings = MAX_BILLINGS
        else:
            sendings = 2 + len({ending[:length] for ending in endings for length in range(len(ending))})
            requests = 2 + max(map(len, endings)) if self._lists else sendings
        return Cost(requests, sendings * len(request.prompt))

    def _likeliest_after(self, prompt: str) -> str:
        (top,) = self._route.ask(self._client, [prompt]).tops
        return max(top, key=top.__getitem__)

    def _describe(self) -> str:
        route = self._route
        digest = hashlib.sha256(f"{self._server.facts} {route.extras} {_READING_VERSION}".encode()).hexdigest()[:8]
        numbers = "whole_numbers" if self._whole_numbers else "digits"
        way = "chat" if route.chat else "completions" if self._billed else "completions_unbilled"
        listed = "chosen-tokens" if self._by_id else f"top-{route.top}"
        return f"openai:{self._client.url}:{route.model}@{digest}:{numbers}:{way}:{listed}"
