"""Wall time against the plain loop, on whole test days, with rules already mined and a cold score cache.

python benchmarks/speed.py EVENTS [--days 1] [--shape internlm2-7b | --gguf FILE] [--whole]

The plain loop is how the paper's baseline code works: one forward pass for each of a query's two prompts and
for each event's causal prompt, at batch size 1, with logits at the last position only. It reads one token a
label, so it serves for timing and not as a check of probabilities.
"""

import copy
import time
from collections.abc import Callable, Iterator, Sequence

import click
import torch
from onsep.backends.hf import DEFAULT_MODEL, HFScorer, load_model
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from onsep import CachedScorer, Events, Forecaster, LogitScorer, Request, Scores, Settings, evaluate, read_events
from onsep.evaluation.backtest import questions, split_events
from onsep.forecast.branches import forecast_choice
from onsep.forecast.naming import resolve
from onsep.rules.mining import candidate_filter, causal_choice

INTERNLM2_7B = {"num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}
INTERNLM2_7B |= {"intermediate_size": 14336, "vocab_size": 92544, "max_position_embeddings": 32768}
RUNS = [("onsep", "paper"), ("onsep", "compact"), ("plus", "compact")]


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


def random_7b() -> torch.nn.Module:
    """Random weights of the paper's model's shape, in the 24 GB of its RTX 3090."""
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(min(1.0, 24e9 / torch.cuda.get_device_properties(0).total_memory))
    with torch.device(torch.accelerator.current_accelerator(check_available=True) or "cpu"):
        return AutoModelForCausalLM.from_config(LlamaConfig(**INTERNLM2_7B), dtype=torch.bfloat16).eval()


def matrix_rate(device: torch.device) -> float:
    """Measured bfloat16 operations a second."""
    size = 8192 if device.type == "cuda" else 1024
    a = torch.randn(size, size, device=device, dtype=torch.bfloat16)
    (a @ a)[0, 0].item()
    start = time.perf_counter()
    [a @ a for _ in range(10)][-1][0, 0].item()
    return 20 * size**3 / (time.perf_counter() - start)


def days_prompts(forecaster: Forecaster, day: Events) -> list[str]:
    """Every prompt of a day, repeats and single-candidate ones included."""
    history, templates = copy.deepcopy(forecaster.history), forecaster.templates
    keys = [resolve(history, query, allow_new=True)[1] for query in questions(day)]
    choices = [forecast_choice(c, history, key, templates) for key in keys for c in forecaster._chains(key) if len(c)]
    (step,) = history.append(day)
    choices += [causal_choice(case, templates) for case in candidate_filter(history, history.snapshot(step))]
    return [choice.write(choice.size)[0] for choice in choices]


@click.command()
@click.argument("source")
@click.option("--first", default=26, help="The first timed test day, from 0. Rules are mined on the days before.")
@click.option("--days", default=1)
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--shape", type=click.Choice(["internlm2-7b"]), help="Random weights on a GPU, instead of --model.")
@click.option("--gguf", help="Time llama.cpp on this file instead.")
@click.option("--history-length", default=100)
@click.option("--runs", default=len(RUNS), help="How many of the configurations to time.")
@click.option("--whole", is_flag=True, help="Also time plus with the model over the whole test split.")
def main(source, first, days, model, shape, gguf, history_length, runs, whole):
    if gguf:
        from onsep.backends.llamacpp import LlamaCppScorer

        plain, scorer = plain_llamacpp(gguf), LlamaCppScorer(gguf, threads=torch.get_num_threads())
    else:
        stock = random_7b() if shape else load_model(model)
        twin = copy.deepcopy(stock, {id(p): p for p in stock.parameters()})  # the same weights, held once
        plain, scorer = plain_hf(stock), HFScorer(twin, tokenizer=DEFAULT_MODEL if shape else model)
    past, period = split_events(read_events(source), "test")
    snapshots = list(period.snapshots())
    # Loaded by name, since a model that is handed over has no identity that lasts between runs.
    switch = Switch(CachedScorer(scorer if shape or gguf else HFScorer(model)))
    forecasters = {}
    for method, prompt in RUNS[:runs]:
        forecaster = Forecaster(switch, Settings(method=method, prompt=prompt, history_length=history_length))
        forecaster.observe(past, mine=False)
        for day in snapshots[:first]:
            forecaster.observe(day, mine=True)
        forecasters[f"{method}, {prompt}"] = forecaster
    switch.inner = scorer
    plain("1 x " * 300), list(scorer.score([Request("1 x " * 300, "01")]))  # warm the kernels

    totals = {name: [0.0, 0, 0] for name in ["plain loop", *forecasters]}  # seconds, tokens, queries the model saw
    queries = 0
    for day in snapshots[first : first + days]:
        asked, prompts = list(questions(day)), days_prompts(forecasters["onsep, paper"], day)
        queries += len(asked)
        # The plain loop's work is dealt around the other runs, so that a drifting machine slows all alike.
        for turn, name in enumerate([*forecasters, None]):
            start = time.perf_counter()
            totals["plain loop"][1] += sum(map(plain, prompts[turn :: len(forecasters) + 1]))
            totals["plain loop"][0] += time.perf_counter() - start
            if name:
                forecaster = forecasters[name]
                start, before = time.perf_counter(), forecaster.usage.computed_tokens
                forecasts = forecaster.predict(asked, allow_new=True, thrifty=True)
                forecaster.observe(day, mine=True)
                totals[name][0] += time.perf_counter() - start
                totals[name][1] += forecaster.usage.computed_tokens - before
                totals[name][2] += sum(forecast.consulted_model for forecast in forecasts)
    totals["plain loop"][2] = queries

    print(f"{scorer.identity}, {torch.get_num_threads()} threads, {queries} queries")
    for name, (seconds, tokens, seen) in totals.items():
        line = f"{name:15} {seconds:7.1f} s {totals['plain loop'][0] / seconds:5.1f}x "
        line += f"{tokens / queries:6.0f} tokens a query"
        line += f", the model saw {seen / queries:.0%}"
        if not gguf:
            weights = stock.num_parameters(exclude_embeddings=True) - (
                0 if stock.config.tie_word_embeddings else stock.lm_head.weight.numel()
            )
            line += f", {2 * weights * tokens / seconds / matrix_rate(stock.device):.0%} of the matrix rate"
        print(line)
    if whole:
        start = time.perf_counter()
        run = evaluate(Forecaster(scorer), read_events(source))
        print(f"plus, the whole split, with fitting: {time.perf_counter() - start:.0f} s", run.details["usage"])


if __name__ == "__main__":
    main()
