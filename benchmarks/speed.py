"""Wall time against the plain loop, on whole test days, with rules already mined and a cold score cache.

python benchmarks/speed.py EVENTS [--days 1] [--shape internlm2-7b | --gguf FILE] [--whole]

The plain loop is how the paper's baseline code works: one forward pass for each of a query's two prompts and
for each event's causal prompt in both directions, at batch size 1, with logits at the last position only. It reads
one token a label, so it serves for timing and not as a check of probabilities.
"""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from unittest.mock import patch

import click
import torch
from attrs import define
from onsep.backends.hf import DEFAULT_MODEL, HFScorer
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from onsep import CachedScorer, Events, Forecaster, LogitScorer, Query, Request, Scores, Settings, evaluate, read_events
from onsep.scoring import choose
from onsep.scoring.estimate import Estimator

INTERNLM2_7B = {"num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}
INTERNLM2_7B |= {"intermediate_size": 14336, "vocab_size": 92544, "max_position_embeddings": 32768}
TINY = {"num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
SHAPES = {"internlm2-7b": INTERNLM2_7B, "tiny": INTERNLM2_7B | TINY | {"num_key_value_heads": 1}}
RUNS = [("onsep", "paper"), ("onsep", "compact"), ("plus", "compact")]
PLAIN = "plain loop"
CARD_BYTES = 24e9  # the paper's RTX 3090


@define
class Total:
    seconds: float = 0.0
    tokens: int = 0
    consulted: int = 0  # queries that the model saw


class Switch(LogitScorer):
    """Lets the warm-up use the score cache, and the timed days go without it."""

    def __init__(self, inner: LogitScorer) -> None:
        self.inner, self.identity = inner, inner.identity

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        return self.inner.score(requests)


def plain_hf(model: torch.nn.Module) -> Callable[[str], int]:
    tokenizer = AutoTokenizer.from_pretrained(model.name_or_path or DEFAULT_MODEL)

    @torch.inference_mode()
    def forward(prompt: str) -> int:
        ids = tokenizer(prompt, return_tensors="pt").input_ids.to(model.device)
        model(ids, logits_to_keep=1, use_cache=False).logits[0, -1].float().softmax(-1).cpu()
        return ids.numel()

    return forward


def plain_llamacpp(path: str) -> Callable[[str], int]:
    import llama_cpp

    threads = torch.get_num_threads()
    llm = llama_cpp.Llama(path, n_ctx=4096, n_gpu_layers=-1, n_threads=threads, n_threads_batch=threads, verbose=False)

    def forward(prompt: str) -> int:
        tokens = llm.tokenize(prompt.encode())
        llm.reset()
        llm.eval(tokens)
        llama_cpp.llama_get_logits_ith(llm.ctx, -1)
        return len(tokens)

    return forward


def random_model(shape: str) -> tuple[torch.nn.Module, HFScorer]:
    """A stock model with random weights, and a scorer on the same ones, together in the memory of the paper's card."""
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(min(1.0, CARD_BYTES / torch.cuda.mem_get_info()[1]))
    with torch.device(torch.accelerator.current_accelerator(check_available=True) or "cpu"):
        stock = AutoModelForCausalLM.from_config(LlamaConfig(**SHAPES[shape]), dtype=torch.bfloat16).eval()
    twin = copy.deepcopy(stock, {id(p): p for p in stock.parameters()})
    return stock, HFScorer(twin, tokenizer=DEFAULT_MODEL)


def share_of_matrix_rate(model: torch.nn.Module, total: Total) -> float:
    """The model's own products a second, against the rate of large bfloat16 products on its device."""
    size = 8192 if model.device.type == "cuda" else 1024
    a = torch.randn(size, size, device=model.device, dtype=torch.bfloat16)
    (a @ a)[0, 0].item()
    start = time.perf_counter()
    [a @ a for _ in range(10)][-1][0, 0].item()
    rate = 20 * size**3 / (time.perf_counter() - start)
    head = 0 if model.config.tie_word_embeddings else model.lm_head.weight.numel()
    return 2 * (model.num_parameters(exclude_embeddings=True) - head) * total.tokens / total.seconds / rate


def queries_of(day: Events) -> list[Query]:
    both = [(Query(s, r, "object", t), Query(o, r, "subject", t)) for s, r, o, t in sorted(day)]
    return list(dict.fromkeys(query for pair in both for query in pair))


@contextmanager
def written_prompts() -> Iterator[list[str]]:
    """Notes every prompt, with the repeats and the single-candidate ones that never reach a scorer."""
    prompts, ask = [], choose._ask

    def noting(*arguments):
        answered = ask(*arguments)
        prompts.extend(question.request.prompt for question, _ in answered)
        return answered

    with patch.object(choose, "_ask", noting):
        yield prompts


def compare(
    events: Events, plain: Callable[[str], int], scorer: LogitScorer, days: range, history_length: int, runs: int
) -> dict[str, Total]:
    """Time `days` of the test split. Rules are mined on its earlier days."""
    start = events.row_of(events.splits[1])
    past, snapshots = events[:start], list(events[start:].snapshots())
    switch = Switch(CachedScorer(scorer))
    forecasters = {}
    for method, prompt in RUNS[:runs]:
        forecaster = Forecaster(switch, Settings(method=method, prompt=prompt, history_length=history_length))
        forecaster.observe(past, mine=False)
        for day in snapshots[: days.start]:
            forecaster.observe(day, mine=True)
        forecasters[f"{method}, {prompt}"] = forecaster
    # Causal prompts do not depend on the model, so a forecaster without one can write them ahead of the timed runs.
    scribe = Forecaster(Estimator(), Settings(method="onsep", prompt="paper", history_length=history_length))
    for earlier in (past, *snapshots[: days.start]):
        scribe.observe(earlier, mine=False)
    plain("1 x " * 300), list(scorer.score([Request("1 x " * 300, "01")]))  # warm the kernels

    totals = {name: Total() for name in [PLAIN, *forecasters]}
    for day in snapshots[days.start : days.stop]:
        asked, switch.inner = queries_of(day), Estimator()
        with written_prompts() as forecasts:
            forecasters["onsep, paper"].predict(asked, allow_new=True)
        with written_prompts() as causal:
            scribe.observe(day, mine=True)
        prompts, switch.inner = forecasts + 2 * causal, scorer
        totals[PLAIN].consulted += len(asked)
        # The plain loop's work is dealt around the other runs, so that a drifting machine slows all alike.
        for turn, name in enumerate([*forecasters, None]):
            began = time.perf_counter()
            totals[PLAIN].tokens += sum(map(plain, prompts[turn :: len(forecasters) + 1]))
            totals[PLAIN].seconds += time.perf_counter() - began
            if name:
                forecaster, total = forecasters[name], totals[name]
                began, before = time.perf_counter(), forecaster.usage.computed_tokens
                answers = forecaster.predict(asked, exact=True)
                forecaster.observe(day, mine=True)
                total.seconds += time.perf_counter() - began
                total.tokens += forecaster.usage.computed_tokens - before
                total.consulted += sum(answer.consulted_model for answer in answers)
    return totals


def show(scorer: LogitScorer, totals: dict[str, Total], stock: torch.nn.Module | None) -> None:
    queries = totals[PLAIN].consulted
    print(f"{scorer.identity}, {torch.get_num_threads()} threads, {queries} queries")
    for name, total in totals.items():
        line = f"{name:15} {total.seconds:7.1f} s {totals[PLAIN].seconds / total.seconds:5.1f}x "
        line += f"{total.tokens / queries:6.0f} tokens a query, the model saw {total.consulted / queries:.0%}"
        print(line + (f", {share_of_matrix_rate(stock, total):.0%} of the matrix rate" if stock else ""))


@click.command()
@click.argument("source")
@click.option("--first", default=26, help="The first timed test day, from 0. Rules are mined on the days before.")
@click.option("--days", default=1)
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--shape", type=click.Choice(list(SHAPES)), help="Random weights, instead of --model.")
@click.option("--gguf", help="Time llama.cpp on this file instead.")
@click.option("--history-length", default=100)
@click.option("--runs", default=len(RUNS), help="How many of the configurations to time.")
@click.option("--whole", is_flag=True, help="Also time plus with the model over the whole test split.")
def main(source, first, days, model, shape, gguf, history_length, runs, whole):
    if gguf:
        from onsep.backends.llamacpp import LlamaCppScorer

        stock, scorer = None, LlamaCppScorer(gguf, threads=torch.get_num_threads())
    elif shape:
        stock, scorer = random_model(shape)
    else:
        scorer = HFScorer(model)
        stock = AutoModelForCausalLM.from_pretrained(model, dtype=scorer.model.dtype, device_map=scorer.model.device)
    plain, events = plain_llamacpp(gguf) if gguf else plain_hf(stock), read_events(source)
    show(scorer, compare(events, plain, scorer, range(first, first + days), history_length, runs), stock)
    if whole:
        start = time.perf_counter()
        run = evaluate(Forecaster(scorer), events)
        print(f"plus, the whole split, with fitting: {time.perf_counter() - start:.0f} s", run.to_dict()["usage"])


if __name__ == "__main__":
    main()
