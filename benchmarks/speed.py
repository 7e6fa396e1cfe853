"""Wall time against the plain loop, on whole test days, with rules already mined and a cold score cache.

python benchmarks/speed.py EVENTS [--days 1] [--shape internlm2-7b | --gguf FILE] [--compile] [--whole]

The plain loop is how the paper's baseline code works: one forward pass for each of a query's two prompts and
for each event's causal prompt in both directions, at batch size 1, with logits at the last position only. It reads
one token a label, so it serves for timing and not as a check of probabilities. It gets whichever attention is fastest.

Many of a day's prompts are repeats, or have one candidate, and onsep asks the model about neither. So the loop's time
is given both for the whole day and for the distinct prompts that onsep scores.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import click
import torch
from attrs import define, field
from matrix_rate import Rows, counting, sustained_rate
from onsep.backends.hf import DEFAULT_MODEL, HFScorer
from random_models import SHAPES, keep_to_the_papers_card, random_model, twin, write_tokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM

from onsep import CachedScorer, Events, Forecaster, LogitScorer, Query, Request, Scores, Settings, evaluate, read_events
from onsep.scoring import choose
from onsep.scoring.estimate import Estimator

RUNS = [("onsep", "paper"), ("onsep", "compact"), ("plus", "compact")]
WHOLE_DAY, DISTINCT = "plain, whole day", "plain, distinct"
ATTENTIONS = {
    "flash": ("sdpa", SDPBackend.FLASH_ATTENTION),
    "memory-efficient": ("sdpa", SDPBackend.EFFICIENT_ATTENTION),
    "cuDNN": ("sdpa", SDPBackend.CUDNN_ATTENTION),
    "eager": ("eager", SDPBackend.MATH),
}
TRIAL_PROMPTS = 8


@define
class Total:
    seconds: float = 0.0
    tokens: int = 0
    consulted: int = 0  # queries that the model saw
    rows: Rows = field(factory=Rows)


class Switch(LogitScorer):
    """Lets the warm-up use the score cache, and the timed days go without it."""

    def __init__(self, inner: LogitScorer) -> None:
        self.inner, self.identity = inner, inner.identity

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        return self.inner.score(requests)


class PlainHF:
    def __init__(self, model: torch.nn.Module, tokenizer) -> None:
        self.model, self.tokenizer, self.attention, self.tuned = model, tokenizer, "eager", False

    @torch.inference_mode()
    def __call__(self, prompt: str) -> int:
        ids = self.tokenizer(prompt, return_tensors="pt").input_ids.to(self.model.device)
        with sdpa_kernel(ATTENTIONS[self.attention][1]):
            self.model(ids, logits_to_keep=1, use_cache=False).logits[0, -1].float().softmax(-1).cpu()
        return ids.numel()

    def tune(self, prompts: list[str]) -> None:
        """Take the fastest attention on a sample. It is timed once, since cuDNN is slow only at a new length."""
        sample, seconds = prompts[:: len(prompts) // TRIAL_PROMPTS + 1], {}
        self._use("eager")
        list(map(self, sample))  # the products have plans too, which the first to run must not pay for
        for name in ATTENTIONS:
            self._use(name)
            with suppress(RuntimeError):  # this device lacks it
                self("1 x " * 300)
                start = time.perf_counter()
                list(map(self, sample))
                seconds[name] = time.perf_counter() - start
        self._use(min(seconds, key=seconds.get))
        self.tuned = True
        tried = ", ".join(f"{name} {taken:.2f} s" for name, taken in seconds.items())
        print(f"The plain loop takes {self.attention} attention. On {len(sample)} prompts: {tried}.")

    def _use(self, attention: str) -> None:
        self.attention = attention
        self.model.set_attn_implementation(ATTENTIONS[attention][0])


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


def of_shape(shape: str, events: Events, **options) -> tuple[PlainHF, HFScorer]:
    """The plain loop and a scorer on the same random weights, together in the memory of the paper's card."""
    keep_to_the_papers_card()
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    stock = random_model("llama", SHAPES[shape], device, torch.bfloat16)
    with written_prompts() as written:
        for prompt in ("paper", "compact"):
            forecaster = Forecaster(Estimator(), Settings(method="onsep", prompt=prompt))
            forecaster.observe(events)
            forecaster.predict(Query(*next(iter(events))[:2]))
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = write_tokenizer(Path(folder), [request.prompt for request in written])
        scorer = HFScorer(twin(stock), tokenizer=tokenizer, **options)
    return PlainHF(stock, scorer.tokenizer), scorer


def queries_of(day: Events) -> list[Query]:
    both = [(Query(s, r, "object", t), Query(o, r, "subject", t)) for s, r, o, t in sorted(day)]
    return list(dict.fromkeys(query for pair in both for query in pair))


@contextmanager
def written_prompts() -> Iterator[list[Request]]:
    """Notes every prompt, with the repeats and the single-candidate ones that never reach a scorer."""
    prompts, ask = [], choose._ask

    def noting(*arguments):
        answered = ask(*arguments)
        prompts.extend(question.request for question, _ in answered)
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
        forecaster.rules()  # cases wait for the model until their rules are needed
        forecasters[f"{method}, {prompt}"] = forecaster
    # Causal prompts do not depend on the model, so a forecaster without one can write them ahead of the timed runs.
    scribe = Forecaster(Estimator(), Settings(method="onsep", prompt="paper", history_length=history_length))
    for earlier in (past, *snapshots[: days.start]):
        scribe.observe(earlier, mine=False)
    plain("1 x " * 300), list(scorer.score([Request("1 x " * 300, "01")]))  # warm the kernels

    totals = {name: Total() for name in [WHOLE_DAY, DISTINCT, *forecasters]}
    for day in snapshots[days.start : days.stop]:
        asked, switch.inner = queries_of(day), Estimator()
        with written_prompts() as forecasts:
            forecasters["onsep, paper"].predict(asked, allow_new=True)
        with written_prompts() as causal:
            scribe.observe(day, mine=True)
            scribe.rules()
        requests, switch.inner = forecasts + 2 * causal, scorer
        distinct = {request: place for place, request in enumerate(requests) if len(request.labels) > 1}
        if isinstance(plain, PlainHF) and not plain.tuned:
            plain.tune([request.prompt for request in distinct])
        totals[WHOLE_DAY].consulted += len(asked)
        totals[DISTINCT].consulted += len(asked)
        # The plain loop's work is dealt around the other runs, so that a drifting machine slows all alike.
        for turn, name in enumerate([*forecasters, None]):
            for place in range(turn, len(requests), len(forecasters) + 1):
                began = time.perf_counter()
                tokens = plain(requests[place].prompt)
                seconds = time.perf_counter() - began
                for count in (WHOLE_DAY, DISTINCT) if distinct.get(requests[place]) == place else (WHOLE_DAY,):
                    totals[count].tokens += tokens
                    totals[count].seconds += seconds
            if name:
                forecaster, total = forecasters[name], totals[name]
                began, before = time.perf_counter(), forecaster.usage.computed_tokens
                with counting(total.rows):
                    answers = forecaster.predict(asked, exact=True)
                    forecaster.observe(day, mine=True)
                    forecaster.rules()
                total.seconds += time.perf_counter() - began
                total.tokens += forecaster.usage.computed_tokens - before
                total.consulted += sum(answer.consulted_model for answer in answers)
    return totals


def shares_of_matrix_rate(model: torch.nn.Module, totals: dict[str, Total], seconds: float = 10) -> dict[str, float]:
    """Each of onsep's runs, prompt writing and all, against the device's sustained rate."""
    rate = sustained_rate(model.device, model.dtype, seconds)
    print(f"The sustained matrix rate is {rate / 1e12:.3g} TFLOP/s.")
    ours = {name: total for name, total in totals.items() if total.rows.computed}
    return {name: total.rows.operations(model) / total.seconds / rate for name, total in ours.items()}


def show(scorer: LogitScorer, totals: dict[str, Total], shares: dict[str, float]) -> None:
    queries = totals[WHOLE_DAY].consulted
    print(f"{scorer.identity}, {torch.get_num_threads()} threads, {queries} queries")
    print(f"{'':16} seconds  whole day  distinct  tokens a query  model saw  of the matrix rate")
    for name, total in totals.items():
        whole_day, distinct = (totals[count].seconds / total.seconds for count in (WHOLE_DAY, DISTINCT))
        line = f"{name:16} {total.seconds:7.1f} {whole_day:9.1f}x {distinct:8.1f}x {total.tokens / queries:15.0f}"
        print(line + f" {total.consulted / queries:10.0%}" + (f" {shares[name]:19.0%}" if name in shares else ""))


@click.command()
@click.argument("source")
@click.option("--first", default=26, help="The first timed test day, from 0. Rules are mined on the days before.")
@click.option("--days", default=1)
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--shape", type=click.Choice(list(SHAPES)), help="Random weights, instead of --model.")
@click.option("--gguf", help="Time llama.cpp on this file instead.")
@click.option("--history-length", default=100)
@click.option("--runs", default=len(RUNS), help="How many of the configurations to time.")
@click.option("--compile", is_flag=True, help="Compile the layers first, as a long job on CUDA does.")
@click.option("--whole", is_flag=True, help="Also time plus with the model over the whole test split.")
def main(source, first, days, model, shape, gguf, history_length, runs, compile, whole):
    events = read_events(source)
    if gguf:
        from onsep.backends.llamacpp import LlamaCppScorer

        plain, scorer = plain_llamacpp(gguf), LlamaCppScorer(gguf, threads=torch.get_num_threads())
    elif shape:
        plain, scorer = of_shape(shape, events, compile=compile)
    else:
        scorer = HFScorer(model, compile=compile)
        stock = AutoModelForCausalLM.from_pretrained(model, dtype=scorer.model.dtype, device_map=scorer.model.device)
        plain = PlainHF(stock, scorer.tokenizer)
    totals = compare(events, plain, scorer, range(first, first + days), history_length, runs)
    show(scorer, totals, {} if gguf else shares_of_matrix_rate(plain.model, totals))
    if whole:
        start = time.perf_counter()
        run = evaluate(Forecaster(scorer, method="plus"), events)
        print(f"plus, the whole split, with fitting: {time.perf_counter() - start:.0f} s", run.to_dict()["usage"])


if __name__ == "__main__":
    main()
