"""Any OpenAI-compatible endpoint."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from onsep.errors import BackendError, InputError
from onsep.scoring.scorer import LogitScorer, Request, Scored, Scores, TooLong
from onsep.scoring.threads import in_threads
from onsep.scoring.tree import prefix_groups

from ._http import Client, Refused
from ._routes import PROBE, Reply, find_route
from ._walk import Top, walk

_FILLER = " 1 x" * 8  # at least 16 tokens in any vocabulary


class OpenAIScorer(LogitScorer):
    """Label probabilities from a server's lists of likely tokens. The key is read from OPENAI_API_KEY.

    `model` may be left out if the server has only one. `route` is "completions", "chat" or "auto".
    The scorer stops at `max_requests` requests, or once the server has counted `max_tokens` prompt tokens.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        route: str = "auto",
        top_logprobs: int = 20,
        concurrency: int = 4,
        timeout: float = 120,
        max_requests: int | None = None,
        max_tokens: int | None = None,
        send_key_over_http: bool = False,
    ) -> None:
        if route not in ("auto", "completions", "chat") or min(top_logprobs, concurrency) < 1 or timeout <= 0:
            raise InputError("route must be auto, completions or chat, and the numbers must be above 0.")
        self._client = client = Client(base_url, timeout, max_requests, max_tokens, send_key_over_http)
        self._concurrency = concurrency
        served: list[dict[str, Any]] = client.optional("/models", None, lambda r: [dict(m) for m in r["data"]]) or []
        if model is None and len(served) != 1:
            raise InputError(f"Name the model with --model. {client.url} lists {[m.get('id') for m in served[:10]]}.")
        model = model or str(served[0].get("id"))
        # Some servers answer to any name, so the identity also says what is really loaded.
        loaded = [entry for entry in served if entry.get("id") == model] or served
        facts = json.dumps([[entry.get(key) for key in ("id", "root", "meta")] for entry in loaded], sort_keys=True)
        self.context_limit = loaded[0].get("max_model_len") if len(loaded) == 1 else None
        self._route, probe = find_route(client, model, route, top_logprobs)
        self._whole_numbers = any(re.search(r"\d\d", token) for token in probe.steps[0][1])
        self._token_id = cache(self._look_up)
        self._by_id = not self._route.chat and self._serves_chosen_tokens()
        how = "chosen-tokens" if self._by_id else f"top-{self._route.top}"
        digest = hashlib.sha256(facts.encode()).hexdigest()[:8]
        self.identity = f"openai:{client.url}:{model}@{digest}:{'chat' if self._route.chat else 'completions'}:{how}"
        self._verified = (len(PROBE), probe.prompt_tokens)  # characters and tokens known to arrive whole

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        # A group's prompts go in turn, since a server recomputes a prefix that two requests bring at once.
        groups = prefix_groups(list(dict.fromkeys(requests)), self._concurrency)
        return in_threads(lambda group: ((r, self._score(r)) for r in group), groups, self._concurrency)

    def _score(self, request: Request) -> Scores | TooLong:
        chat = self._route.chat
        # A trailing space is a token of its own in some vocabularies and a part of the label in others.
        prompt = request.prompt if chat else request.prompt.rstrip(" ")
        endings = [request.prompt[len(prompt) :] + label + request.terminator for label in request.labels]
        replies: list[Reply] = []

        @cache
        def continue_text(text: str) -> Top:
            replies.append(self._route.ask(self._client, prompt + text, self._next_ids(text, endings)))
            return replies[-1].steps[0][1]

        try:
            if chat:
                replies.append(self._route.ask(self._client, prompt))
            next_tokens = _along_reply(replies[0], request.terminator).get if chat else continue_text
            logprobs, unseen = walk(endings, next_tokens, self._route.top, self._whole_numbers)
            replies += self._verify_whole(prompt, replies[0].prompt_tokens)
        except Refused as error:
            if error.overflow:
                return TooLong()
            raise
        computed = sum(reply.prompt_tokens - reply.cached_tokens for reply in replies)
        return Scores(logprobs, replies[0].prompt_tokens, computed, len(replies), unseen)

    def _verify_whole(self, prompt: str, tokens: int) -> list[Reply]:
        """On each longest prompt so far, check that the server's token count still grows with the text."""
        known = self._verified
        if not tokens or (len(prompt) <= known[0] and tokens <= known[1]):
            return []
        try:
            longer = self._route.ask(self._client, prompt + _FILLER)
        except Refused as error:
            if error.overflow:  # a server that refuses long prompts does not cut them
                return []
            raise
        if longer.prompt_tokens < tokens + 8:
            raise BackendError(
                f"The server cuts prompts to about {tokens} tokens without saying so. Give it a longer context "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH), or lower --history-length."
            )
        self._verified = max(known[0], len(prompt)), max(known[1], tokens)
        return [longer]

    def _serves_chosen_tokens(self) -> bool:
        """vLLM reports any tokens that are asked for by id. Older releases ignore the field."""
        if not self.context_limit or (token := self._token_id("~")) is None:
            return False
        try:
            return "~" in self._route.ask(self._client, PROBE, [token]).steps[0][1]
        except Refused:
            return False

    def _look_up(self, text: str) -> int | None:
        """The id of `text` if it is one token. The anchor keeps a tokenizer from adding a space."""
        body = {"model": self._route.model, "prompt": "x" + text, "add_special_tokens": False}
        tokens = self._client.optional(self._client.root + "/tokenize", body, lambda reply: list(reply["tokens"]))
        return int(tokens[1]) if tokens and len(tokens) == 2 else None

    def _next_ids(self, text: str, endings: list[str]) -> list[int] | None:
        if not self._by_id:
            return None
        rests = [ending[len(text) :] for ending in endings if ending.startswith(text)]
        ids = {self._token_id(rest[:n]) for rest in rests for n in range(1, len(rest) + 1)}
        return sorted(i for i in ids if i is not None)[:256]


def _along_reply(reply: Reply, terminator: str) -> dict[str, Top]:
    """A chat cannot be continued, so only the path that the model took shows its next tokens."""
    tops: dict[str, Top] = {}
    text = ""
    for token, top in reply.steps:
        merged = tops[text] = Top()
        for alternative, p in top.items():
            alternative = alternative if text else alternative.lstrip()
            if text and not alternative[:1].isalnum():  # a chat model ends its number as it likes
                alternative = terminator
            merged[alternative] = merged.get(alternative, 0.0) + p
        text = (text + token).lstrip()
    if reply.stopped and text:
        tops.setdefault(text, {terminator: 1.0})
    return tops
