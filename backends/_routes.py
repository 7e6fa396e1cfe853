"""The completions and chat routes, and finding out which of them a server can score labels on."""

import math
from typing import Any

from attrs import evolve, frozen

from onsep.errors import BackendError

from ._http import Client, Malformed, Refused
from ._walk import Top

PROBE = "21\n22\n23\n24\n25\n26\n"  # also shows whether numbers are single tokens
_INSTRUCTION = "Continue the user's text with the number that comes next. Reply with that number only."


class NoLogprobs(Malformed):
    pass


@frozen
class Reply:
    steps: list[tuple[str, Top]]  # each generated token, and the likeliest tokens in its place
    stopped: bool
    prompt_tokens: int
    cached_tokens: int


@frozen
class Route:
    model: str
    chat: bool
    top: int
    limit_field: str = "max_tokens"
    limit: int = 4
    no_reasoning: bool = False

    def ask(self, client: Client, prompt: str, token_ids: list[int] | None = None) -> Reply:
        # At any other temperature, some servers scale the log-probabilities.
        body: dict[str, Any] = {"model": self.model, "temperature": 1}
        if self.chat:
            body["messages"] = [{"role": "system", "content": _INSTRUCTION}, {"role": "user", "content": prompt}]
            body |= {"logprobs": True, "top_logprobs": self.top, self.limit_field: self.limit}
            body |= {"reasoning_effort": "none"} if self.no_reasoning else {}
        else:
            body |= {"prompt": prompt, "logprobs": self.top, "max_tokens": 1}
            body |= {"logprob_token_ids": token_ids} if token_ids else {}
        reply = client.call("/chat/completions" if self.chat else "/completions", body, _parse)
        client.spend(0, reply.prompt_tokens)
        return reply

    def adapted(self, reason: str) -> "Route | None":
        """Another way to ask, if the refusal names a field that servers and models disagree on."""
        if self.chat and "max_completion_tokens" in reason and self.limit_field == "max_tokens":
            return evolve(self, limit_field="max_completion_tokens")
        if self.chat and ("max_" in reason or "output limit" in reason) and self.limit < 16:
            return evolve(self, limit=16)
        if ("logprobs" in reason or "top_n_tokens" in reason) and self.top > 5 and any(map(str.isdigit, reason)):
            return evolve(self, top=5)
        if self.chat and "logprobs" in reason and not self.no_reasoning:
            return evolve(self, no_reasoning=True)
        return None


def find_route(client: Client, model: str, wanted: str, top: int) -> tuple[Route, Reply]:
    """Completions if they give log-probabilities, since only they can continue a label; else chat."""
    route = Route(model, wanted == "chat", top)
    while True:
        try:
            return route, route.ask(client, PROBE)
        except (Refused, NoLogprobs) as error:
            if isinstance(error, Refused) and (adapted := route.adapted(error.reason)):
                route = adapted
                continue
            lacking = not isinstance(error, Refused) or error.status in (404, 405, 501)
            lacking |= isinstance(error, Refused) and any(word in error.reason for word in ("chat", "logprobs"))
            if wanted != "auto" or route.chat or not lacking:
                raise BackendError(str(error)) from None
            route = Route(model, True, top)


def _parse(reply: Any) -> Reply:
    choice = reply["choices"][0]
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("content"):  # the chat shape, which llama-server uses on both routes
        listed = [
            (step["token"], [(entry["token"], entry["logprob"]) for entry in step.get("top_logprobs") or []])
            for step in logprobs["content"]
        ]
    else:
        tops = logprobs.get("top_logprobs") or []
        pairs = zip(logprobs.get("tokens") or [], [tops] if isinstance(tops, dict) else tops, strict=False)
        listed = [(token, list((top or {}).items())) for token, top in pairs]
    steps = [(token, _probabilities(entries)) for token, entries in listed]
    if not steps or not steps[0][1]:
        raise NoLogprobs(
            "The server returns no log-probabilities, so it cannot score labels. Use a model and server that "
            "do; docs/backends.md lists some."
        )
    usage = reply.get("usage") or {}
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Reply(steps, choice.get("finish_reason") == "stop", int(usage.get("prompt_tokens") or 0), int(cached))


def _probabilities(entries: list[tuple[str, float | None]]) -> Top:
    top: Top = {}
    for token, logprob in entries:
        if logprob is not None and logprob > -9999:  # -9999 stands for "not in the list"
            top[token] = top.get(token, 0.0) + math.exp(min(logprob, 0))
    return top
