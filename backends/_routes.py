"""The completions and chat routes: what is sent, and how replies are read."""

import math
from functools import partial
from itertools import chain, repeat
from typing import Any

from attrs import field, frozen

from onsep.errors import BackendError
from onsep.scoring.estimate import CHAT_INSTRUCTION
from onsep.scoring.walk import Top

from ._faults import Malformed
from ._http import ATTEMPTS, Client, Lane

Listed = list[tuple[str, float]]  # tokens, with their log-probabilities
_WORDS_INSTRUCTION = "Continue the user's text with the name that comes next. Reply with that name only."
_NOT_LISTED = -9999  # the log-probability that stands for a token outside the list
_CERTAIN = math.log(0.999)  # only such a token can be all that there is to list


class NoLogprobs(Malformed):
    def __init__(self, sampled_only: bool) -> None:
        self.sampled_only = sampled_only  # it gave the sampled token's, and no list
        super().__init__(
            "The server returns no log-probabilities, so it cannot score labels. Use a model and server that "
            "do; docs/backends.md lists some."
        )


class NoLabels(BackendError):
    def __init__(self) -> None:
        super().__init__(
            "The model shows no number where one must come, so it cannot score labels. It may be one that thinks "
            "first and cannot be told not to. Choose another --model, best of all a base model."
        )


@frozen
class Step:
    token: str  # the one that was sampled
    top: Top  # the likeliest tokens in its place


@frozen
class Reply:
    steps: list[list[Step]]  # for each prompt of the request
    stopped: bool  # the model ended its answer to the first prompt by itself
    prompt_tokens: int
    cached_tokens: int

    @property
    def tops(self) -> list[Top]:
        """What comes right after each prompt."""
        return [steps[0].top for steps in self.steps]


@frozen
class Route:
    """A way to ask one model. `extras` are request fields that only some servers know."""

    model: str
    chat: bool
    top: int
    limit_field: str = "max_tokens"
    limit: int = 4
    counts_in_logprobs: bool = False  # Together's chat takes the list's length in `logprobs`
    extras: dict[str, Any] = field(factory=dict)

    def ask(
        self,
        client: Client,
        prompts: list[str],
        lane: Lane | None = None,
        chosen: dict[str, int] | None = None,
        attempts: int = ATTEMPTS,
        in_words: bool = False,
    ) -> Reply:
        """One request. With `chosen`, the ids of some tokens by their text, vLLM lists those instead."""
        # At any other temperature, some servers scale the log-probabilities.
        body: dict[str, Any] = {"model": self.model, "temperature": 1} | self.extras
        if self.chat:
            (prompt,) = prompts
            instruction = _WORDS_INSTRUCTION if in_words else CHAT_INSTRUCTION
            body["messages"] = [{"role": "system", "content": instruction}, {"role": "user", "content": prompt}]
            body[self.limit_field] = self.limit
            body |= {"logprobs": self.top} if self.counts_in_logprobs else {"logprobs": True, "top_logprobs": self.top}
        else:
            body |= {"prompt": prompts if len(prompts) > 1 else prompts[0], "logprobs": self.top, "max_tokens": 1}
            body |= {"logprob_token_ids": sorted(set(chosen.values()))} if chosen else {}
        path = "/chat/completions" if self.chat else "/completions"
        # Older releases of vLLM drop the list of a plain request that shares a batch with one for chosen tokens.
        with client.turns.of_kind(bool(chosen)):
            reply = client.call(path, body, partial(self._parse, len(prompts), chosen), lane, attempts)
        client.caps.count_tokens(reply.prompt_tokens)
        return reply

    def _parse(self, prompts: int, chosen: dict[str, int] | None, reply: Any) -> Reply:
        choices = sorted(reply["choices"], key=lambda choice: choice.get("index", 0))
        if len(choices) != prompts:
            raise ValueError("one choice for each prompt was expected")
        lists = [_lists(choice, several=self.top > 1 and not chosen) for choice in choices]
        steps = [[Step(token, self._top(listed, chosen)) for token, listed in each] for each in lists]
        usage = reply.get("usage") or {}
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        stopped = choices[0].get("finish_reason") == "stop"
        return Reply(steps, stopped, int(usage.get("prompt_tokens") or 0), int(cached))

    def _top(self, listed: Listed, chosen: dict[str, int] | None) -> Top:
        """The sampled token counts only where it has a place in the list, or scores would change with the draw."""
        if chosen:
            listed = [(token, logprob) for token, logprob in listed if token in chosen]
        else:
            listed = sorted(listed, key=lambda entry: (-entry[1], entry[0]))[: self.top]
        top: Top = {}
        for token, logprob in listed:
            top[token] = top.get(token, 0.0) + math.exp(min(logprob, 0))
        return top


def _lists(choice: Any, several: bool) -> list[tuple[str, Listed]]:
    """Each sampled token, with the tokens that were listed in its place. `several` were asked for, or maybe one."""
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("content"):  # the chat shape, which llama-server uses on both routes
        tokens, sampled = ([step.get(key) for step in logprobs["content"]] for key in ("token", "logprob"))
        tops = [[(e["token"], e["logprob"]) for e in step.get("top_logprobs") or []] for step in logprobs["content"]]
    else:
        tokens, sampled, given = (logprobs.get(key) or [] for key in ("tokens", "token_logprobs", "top_logprobs"))
        tops = [list((top or {}).items()) for top in ([given] if isinstance(given, dict) else given)]
    lists = [
        (token, _with_sampled(listed, token, logprob))
        for token, listed, logprob in zip(tokens, tops, chain(sampled, repeat(None)), strict=False)
    ]
    first = lists[0][1] if lists else []
    if len(first) > 1 or (first and (not several or first[0][1] > _CERTAIN)):
        return lists
    message = choice.get("message") or {}
    if message.get("reasoning_content") or message.get("reasoning"):
        raise NoLabels
    raise NoLogprobs(sampled_only=bool(logprobs.get("token_logprobs")))


def _with_sampled(listed: Listed, token: str, logprob: Any) -> Listed:
    """lmdeploy lists only the alternatives to the sampled token, which is most often the likeliest one."""
    if listed and token not in dict(listed):
        listed = [(token, logprob), *listed]
    return [(text, value) for text, value in listed if value is not None and value > _NOT_LISTED]


def along_reply(reply: Reply, terminator: str) -> dict[str, Top]:
    """A chat cannot be continued, so only the path that the model took shows its next tokens."""
    tops: dict[str, Top] = {}
    text = ""
    for step in reply.steps[0]:
        merged = tops[text] = Top()
        for alternative, p in step.top.items():
            alternative = alternative if text else alternative.lstrip()
            goes_on = alternative[:1].isalnum() or (not text.isdecimal() and alternative.strip() not in ("", "."))
            if text and not goes_on:  # a chat model ends its answer as it likes
                alternative = terminator
            merged[alternative] = merged.get(alternative, 0.0) + p
        text = (text + step.token).lstrip()
    if reply.stopped and text:
        tops.setdefault(text, {terminator: 1.0})
    return tops
