"""Loopback imitations of services that cannot be run here. Each names the source of its answers."""

import json
import math
import random
import re
import time

from servers import VOCABULARY, Scripted, error, next_token, prompts_of

COMPLETIONS, CHAT = "/v1/completions", "/v1/chat/completions"


class Filtering(Scripted):
    """Gives its `refusal` for each prompt in which the pattern `banned` is found."""

    banned, refusal = None, None

    def answer(self, path, body):
        if self.banned and path.endswith("completions") and re.search(self.banned, "".join(prompts_of(body))):
            return self.refusal
        return super().answer(path, body)


class Azure(Filtering):
    """microsoft/semantic-kernel#12788 for the refusal; confident-ai/deepeval#843 for the limit of five;
    compl-ai/compl-ai#20 for the filter."""

    refusal = error(
        400,
        "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
        type=None,
        param="prompt",
        code="content_filter",
        innererror={"code": "ResponsibleAIPolicyViolation"},
    )

    def answer(self, path, body):
        if path == COMPLETIONS:
            message = "The completion operation does not work with the specified model, gpt-4.1."
            return error(400, message, code="OperationNotSupported")
        if body.get("top_logprobs", 0) > 5:
            return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        return super().answer(path, body)


class DeepSeek(Filtering):
    """run-llama/llama_index#22846 for the refusal; ai-shifu/ai-shifu#1586 for thinking, which is on by default;
    666ghj/BettaFish#108 for the filter."""

    refusal = error(400, "Content Exists Risk", type="invalid_request_error", code="invalid_request_error")

    def answer(self, path, body):
        if path == COMPLETIONS:
            return error(400, "completions api is only available when using beta api", type="invalid_request_error")
        return super().answer(path, body)

    def choice(self, prompt, body):
        if body.get("thinking") == {"type": "disabled"}:
            return super().choice(prompt, body)
        return {"message": {"content": "", "reasoning_content": "We are"}, "logprobs": None, "finish_reason": "length"}


class RestrictedKey(Scripted):
    """An OpenAI key that may chat and do nothing else. Reports of "Missing scopes" give both 401 and 403."""

    status = 403

    def answer(self, path, body):
        if path != CHAT:
            return error(self.status, "You have insufficient permissions for this operation. Missing scopes: ...")
        return super().answer(path, body)


class Ollama(Scripted):
    """ollama/ollama, openai/openai.go: completions carry no log-probabilities, and models that can think do."""

    can_stop_thinking = True

    def choice(self, prompt, body):
        return super().choice(prompt, body) if "messages" in body else {"text": "27", "finish_reason": "length"}

    def sample(self, prompt, body):
        if self.can_stop_thinking and body.get("reasoning_effort") == "none":
            return super().sample(prompt, body)
        return "<think>", {"<think>": -1e-6, "2": -15.0, "1": -16.0}


class Together(Scripted):
    """togethercomputer/openapi#104 and together-python#251: a bare model list, a whole number in `logprobs`, and
    the completions shape in a chat, with one dictionary of alternatives. What a boolean gets is not documented,
    so this either refuses it, or takes it for 1 and lists nothing."""

    strict = True

    def listing(self):
        return [{"id": self.model, "type": "chat"}]

    def answer(self, path, body):
        if self.strict and body.get("logprobs") is True:
            return error(400, "Invalid type for 'logprobs': expected an integer", type="invalid_request_error")
        return super().answer(path, body)

    def choice(self, prompt, body):
        sampled, top = self.sample(prompt, {"logprobs": int(body["logprobs"])})
        lists = {"top_logprobs": top} if len(top) > 1 else {}
        return {"logprobs": {"tokens": [sampled], "token_logprobs": [top[sampled]]} | lists, "finish_reason": "stop"}


class OpenRouter(Filtering):
    """openrouter.ai/docs/features/provider-routing: unless parameters are required, a request may go to a provider
    that lacks one, and the parameter is dropped. Here that provider has all the load after the first request.
    openrouter.ai/docs/errors: a flagged input gets 403, and a provider's own error is in `metadata.raw`."""

    refusal = error(
        403,
        'toy requires moderation on OpenAI. Your input was flagged for "violence".',
        code=403,
        metadata={"reasons": ["violence"], "flagged_input": "...", "provider_name": "OpenAI", "model_slug": "toy"},
    )

    @staticmethod
    def from_provider(status, message):
        raw = json.dumps({"error": {"message": message, "type": "invalid_request_error"}})
        return error(status, "Provider returned error", code=status, metadata={"provider_name": "Azure", "raw": raw})

    def listing(self):
        return {"data": [{"id": self.model, "supported_parameters": ["logprobs", "top_logprobs", "max_tokens"]}]}

    def choice(self, prompt, body):
        if len(self.completions()) > 1 and not body.get("provider", {}).get("require_parameters"):
            return {"logprobs": None, "finish_reason": "stop"}
        return super().choice(prompt, body)


class VLLM(Scripted):
    """vllm-project/vllm 0.36. sampling_params.py and entrypoints/openai/completion/serving.py: the sampled token
    joins the list, chosen or not. v1/engine/core_client.py and input_processor.py: without a rank in the header,
    requests go where the load is least, and a rank that is out of range is refused."""

    ranks = 1

    def encode(self, text):
        return [VOCABULARY.index(token) for token in re.findall(r"\]\[|[^][]", text)]

    def decode(self, token):
        return VOCABULARY[token]

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.random, self.served = random.Random(0), []  # (rank, prompt)

    def listing(self):
        return {"data": [{"id": self.model, "owned_by": "vllm", "max_model_len": 4096}]}

    def answer(self, path, body):
        if path == "/tokenize":
            return 200, {"tokens": self.encode(body["prompt"])}, {}
        if path in (COMPLETIONS, CHAT):
            rank = self.headers.get("X-data-parallel-rank")
            if rank is not None and int(rank) >= self.ranks:
                return error(400, f"data_parallel_rank {rank} is out of range [0, {self.ranks}).")
            for prompt in prompts_of(body):
                self.served.append((len(self.served) % self.ranks if rank is None else int(rank), prompt))
        return super().answer(path, body)

    def sample(self, prompt, body):
        logprobs = self.next_token(prompt)
        draw = random.Random(body["seed"]) if "seed" in body else self.random
        (sampled,) = draw.choices(list(logprobs), map(math.exp, logprobs.values()))
        top = super().sample(prompt, body)[1]
        if "logprob_token_ids" in body:
            assert len(body["logprob_token_ids"]) <= 256
            top = {text: logprobs.get(text, -30.0) for text in map(self.decode, body["logprob_token_ids"])}
        return sampled, {sampled: logprobs[sampled]} | top


class VLLMWithNames(VLLM):
    """With a real tokenizer, and a model that answers with the names in `chances`, spelled as the tokenizer would."""

    def __init__(self, tokenizer, prompt, chances):
        self.tokenizer, following = tokenizer, {}
        for name, chance in chances.items():
            tokens = self.encode(f"{prompt} {name}\n")
            for length in range(len(self.encode(prompt)), len(tokens)):
                after = following.setdefault(tokenizer.decode(tokens[:length]), {})
                after[self.decode(tokens[length])] = after.get(self.decode(tokens[length]), 0) + chance

        def model(text):
            if after := following.get(text):
                return {token: math.log(p / sum(after.values())) for token, p in after.items()}
            return next_token(text)

        super().__init__(model=model)

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, token):
        return self.tokenizer.decode([token])


class Bounded(Scripted):
    """A context of `limit` characters. The words are those of huggingface/text-generation-inference,
    router/src/validation.rs, which Together passes on (stanford-crfm/helm#2079)."""

    limit, form = 200, "TGI"

    def answer(self, path, body):
        given = max(map(len, prompts_of(body))) if path.endswith("completions") else 0
        if given <= self.limit:
            return super().answer(path, body)
        total = f"`inputs` tokens + `max_new_tokens` must be <= {self.limit}. Given: {given} `inputs` tokens and 1"
        alone = f"`inputs` must have less than {self.limit} tokens. Given: {given}"
        message = "Input validation error: " + (alone if self.form == "TGI, input alone" else total)
        if self.form.startswith("TGI"):
            return 422, {"error": message, "error_type": "validation"}, {}
        return error(403 if self.form == "Together, 403" else 400, message, type="invalid_request_error")


class LMDeploy(Scripted):
    """InternLM/lmdeploy#2802 and #1548: a chat lists only the alternatives to the token that was sampled."""

    def choice(self, prompt, body):
        sampled, top = self.sample(prompt, body)
        others = [{"token": token, "logprob": logprob} for token, logprob in top.items() if token != sampled]
        step = {"token": sampled, "logprob": top[sampled], "top_logprobs": others}
        return {"logprobs": {"content": [step]}, "finish_reason": "stop"}


class OlderVLLM(VLLMWithNames):
    """vllm-project/vllm#51789: in a batch with a request for chosen tokens, a plain one lists only its sampled token.

    `intruders` is how many more plain requests will meet such a request of another client's."""

    intruders = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.chosen_until = 0.0

    def sample(self, prompt, body):
        sampled, top = super().sample(prompt, body)
        if "logprob_token_ids" in body:
            self.chosen_until = time.monotonic() + self.delay
        elif self.intruders or time.monotonic() < self.chosen_until:
            self.intruders = max(0, self.intruders - 1)
            return sampled, {sampled: top[sampled], "<pad>": -9999.0}
        return sampled, top
