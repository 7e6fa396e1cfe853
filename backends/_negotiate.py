"""Finding out how a server can score labels, with a few short requests."""

from typing import Any

from attrs import evolve

from onsep.errors import BackendError

from ._faults import Cause, Refused, lacks_route
from ._http import Client
from ._routes import NoLabels, NoLogprobs, Reply, Route, along_reply

PROBE = "21\n22\n23\n24\n25\n26\n"  # also shows whether numbers are single tokens
_MIN_ON_DIGITS = 0.01
_SHORT_LIST = 5  # the most that Azure, Fireworks, TGI and newer OpenAI models give
_LONGER_REPLY = 16  # some OpenAI models refuse a lower limit
_NO_THINKING: list[dict[str, Any]] = [
    {"reasoning_effort": "none"},  # OpenAI, Azure, Ollama
    {"thinking": {"type": "disabled"}},  # DeepSeek
    {"chat_template_kwargs": {"enable_thinking": False}},  # vLLM, SGLang, llama-server
    {"reasoning": {"enabled": False}},  # OpenRouter, Together
]
_FOR_A_BROKER: dict[str, Any] = {
    "provider": {"require_parameters": True},
    "plugins": [{"id": "context-compression", "enabled": False}],
}
Failure = Refused | NoLogprobs | NoLabels


def find_route(client: Client, model: str, wanted: str, top: int, broker: bool) -> tuple[Route, Reply]:
    """Completions if they give log-probabilities, since only they can continue a label; else chat.

    A `broker` (OpenRouter) passes requests on. It drops the fields that a provider lacks unless it is told
    not to, it cuts the middle out of long prompts, and it may turn a completion into a chat.
    """
    extras = _FOR_A_BROKER if broker else {}
    routes = []
    if wanted == "completions" or (wanted == "auto" and not broker):
        routes.append(Route(model, False, top, extras=extras))
    if wanted != "completions":
        # A chat is read along the reply that was drawn, so the seed makes its scores repeatable.
        routes.append(Route(model, True, top, extras=extras or {"seed": 0}))
    failures: list[Failure] = []
    for route in routes:
        try:
            return _settle(client, route)
        except (Refused, NoLogprobs, NoLabels) as failure:
            failures.append(failure)
    telling = [failure for failure in failures if not _is_missing(failure)]
    raise BackendError((telling or failures)[-1].for_commands)


def _is_missing(failure: Failure) -> bool:
    return isinstance(failure, Refused) and lacks_route(failure.status)


def _settle(client: Client, route: Route) -> tuple[Route, Reply]:
    """Probe `route`, and if that fails in a way that thinking would explain, try each way to turn it off."""
    try:
        return _probe(client, route)
    except (Refused, NoLabels) as failure:
        if not route.chat or (isinstance(failure, Refused) and failure.cause is not Cause.LOGPROBS):
            raise
        for switch in _NO_THINKING:
            try:
                return _probe(client, evolve(route, extras=route.extras | switch))
            except Refused, NoLogprobs, NoLabels:
                continue  # a switch that this server does not know
        raise


def _probe(client: Client, route: Route) -> tuple[Route, Reply]:
    while True:
        try:
            reply = route.ask(client, [PROBE])
            break
        except (Refused, NoLogprobs) as failure:
            if not (adapted := _adapted(route, failure)):
                raise
            route = adapted
    first = along_reply(reply, "\n")[""]  # past any white space
    if sum(p for token, p in first.items() if token[:1].isdigit()) < _MIN_ON_DIGITS:
        raise NoLabels
    return route, reply


def with_short_lists(route: Route, refusal: Refused) -> Route | None:
    """The route with the shortest lists that any server is limited to, if the refusal names such a limit."""
    names_a_limit = refusal.cause is Cause.LOGPROBS and any(map(str.isdigit, refusal.reason))
    return evolve(route, top=_SHORT_LIST) if names_a_limit and route.top > _SHORT_LIST else None


def _adapted(route: Route, failure: Refused | NoLogprobs) -> Route | None:
    """Another way to ask, if the failure points to a field that servers and models disagree on."""
    if isinstance(failure, Refused) and (shorter := with_short_lists(route, failure)):
        return shorter
    if not route.chat:
        return None
    reason = failure.reason.lower() if isinstance(failure, Refused) and not _is_missing(failure) else ""
    about_lists = isinstance(failure, Refused) and failure.cause is Cause.LOGPROBS
    if "max_completion_tokens" in reason and route.limit_field == "max_tokens":
        return evolve(route, limit_field="max_completion_tokens")
    if ("max_" in reason or "output limit" in reason) and route.limit < _LONGER_REPLY:
        return evolve(route, limit=_LONGER_REPLY)
    for name in ("seed", "plugins", "provider"):
        if name in route.extras and name in reason and not about_lists:
            return evolve(route, extras={key: value for key, value in route.extras.items() if key != name})
    wants_a_count = about_lists and any(word in reason for word in ("integer", "number", "boolean"))
    if not route.counts_in_logprobs and (wants_a_count or (isinstance(failure, NoLogprobs) and failure.sampled_only)):
        return evolve(route, counts_in_logprobs=True)
    return None
