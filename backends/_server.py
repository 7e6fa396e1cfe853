"""What a server says about itself, and the extras of those that people run themselves."""

import json
import re
import threading
from contextlib import suppress
from functools import cache
from typing import Any

from onsep.errors import InputError

from ._address import is_on_own_network
from ._faults import Malformed, Refused, Unavailable
from ._http import Client, Lane
from ._negotiate import PROBE
from ._routes import Route

_SELF_HOSTED = {"llamacpp", "vllm", "sglang", "me"}  # `owned_by` in their model lists; "me" is llama-cpp-python
_RANK_HEADER = "X-data-parallel-rank"
_NO_SUCH_RANK = 1_000_000
_MAX_CHOSEN = 256
# Text to put before a token. No word merges with the first, and no white space with the second.
_ANCHORS = ("\n", "x")


class Server:
    """One model on a server, as its model list describes it."""

    def __init__(self, client: Client, model: str | None) -> None:
        self._client = client
        try:
            served = client.call("/models", None, _entries)
        except (Refused, Malformed) as error:
            if model is None:
                raise InputError(
                    f"The server's models cannot be listed. {error.for_commands} Name the model with --model to do "
                    "without the list."
                ) from None
            served = []
        if model is None and len(served) != 1:
            listed = [entry.get("id") for entry in served[:10]] or "no models"
            raise InputError(f"Name the model with --model. {client.url} lists {listed}.")
        self.model = model or str(served[0].get("id"))
        # Some servers answer to any name, so the facts also say what is really loaded.
        loaded = [entry for entry in served if entry.get("id") == self.model or len(served) == 1]
        self.facts = json.dumps(
            [[entry.get(key) for key in ("id", "root", "meta")] for entry in loaded], sort_keys=True
        )
        self.context_limit: int | None = loaded[0].get("max_model_len") if len(loaded) == 1 else None
        self._owner = str(loaded[0].get("owned_by")) if loaded else None
        self.is_broker = any("supported_parameters" in entry for entry in served)
        # Neither sign is enough alone: gateways to paid services run on loopback, and paid services run vLLM.
        self.is_own = self._owner in _SELF_HOSTED and is_on_own_network(client.url)
        self.slots: int | None = None
        self._ranks: int | None = None
        self._tokens = cache(self._tokenize)

    def find_replicas(self, route: Route) -> None:
        """Learn how many separate prompt caches there are: llama-server's slots, or vLLM's data-parallel ranks."""
        if self._owner == "llamacpp":
            self.slots = self._client.optional(self._client.root + "/props", None, lambda r: r.get("total_slots"))
        elif self._owner == "vllm":
            try:  # only the refusal of a rank that is out of range says how many there are
                route.ask(self._client, [PROBE], Lane(headers={_RANK_HEADER: str(_NO_SUCH_RANK)}), attempts=1)
            except (Refused, Unavailable, Malformed) as error:
                if found := re.search(r"out of range \[0, (\d+)\)", str(error)):
                    self._ranks = int(found[1])

    def lane(self, number: int, abandoned: threading.Event) -> Lane:
        """Left to themselves, both servers would spread one prompt's requests, and compute it on every replica."""
        headers = {_RANK_HEADER: str(number % self._ranks)} if self._ranks else {}
        return Lane(abandoned, headers, {"id_slot": number} if self.slots else {})

    def takes_lists(self, route: Route) -> bool:
        """Whether a request may hold several prompts. llama-cpp-python's server answers that with a 500."""
        with suppress(Refused, Unavailable, Malformed):
            route.ask(self._client, [PROBE, PROBE + "2"], self.lane(0, threading.Event()), attempts=1)
            return True
        return False

    def lists_chosen_tokens(self, route: Route) -> bool:
        """vLLM reports any tokens that are asked for by id. Older releases ignore the field."""
        if self.context_limit and (chosen := self.token_ids(["~"])):
            with suppress(Refused):
                return bool(route.ask(self._client, [PROBE], chosen=chosen).tops[0])
        return False

    def token_ids(self, continuations: list[str]) -> dict[str, int] | None:
        """The id of every token with which one of `continuations` can start, or None if one might be left out.

        vLLM lists only the ids that it is asked for, so a label whose token is missing would seem impossible.
        """
        if not all(text.isascii() for text in continuations):
            return None  # a token may hold only part of such a character, and no text leads to its id
        starts = dict.fromkeys(text[:length] for text in continuations for length in range(1, len(text) + 1))
        ids = {}
        for start in starts:
            if (tokens := self._spelling(start)) is None:
                return None
            if len(tokens) == 1:
                ids[start] = tokens[0]
        return ids if len(ids) <= _MAX_CHOSEN else None

    def _spelling(self, text: str) -> list[int] | None:
        """The tokens that decode to `text`. An anchor before it keeps a tokenizer from adding a space.

        If the anchor's own tokens change, it has merged with the text, and the rest spell something else.
        """
        for anchor in _ANCHORS:
            alone, joined = self._tokens(anchor), self._tokens(anchor + text)
            if alone and joined[: len(alone)] == alone:
                return joined[len(alone) :]
        return None

    def _tokenize(self, text: str) -> list[int]:
        body = {"model": self.model, "prompt": text, "add_special_tokens": False}
        return self._client.optional(self._client.root + "/tokenize", body, lambda reply: list(reply["tokens"])) or []


def _entries(reply: Any) -> list[dict[str, Any]]:
    return [dict(entry) for entry in (reply if isinstance(reply, list) else reply["data"])]  # Together's is bare
