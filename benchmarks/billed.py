"""What it costs in accuracy to bill a prompt at most three times, and how near a dry run comes.

python benchmarks/billed.py EVENTS [SAMPLE] [HISTORY_LENGTH]

The default model reads each validation prompt once, and those scores are cached. A loopback server then
lists the model's probabilities for the digits and the terminator, and counts the prompts that it is sent.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from onsep.backends.hf import HFScorer
from onsep.backends.openai import OpenAIScorer

from onsep import CachedScorer, Forecaster, LogitScorer, Request, Scores, Settings, evaluate, read_events
from onsep.scoring.estimate import Estimator

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from servers import Scripted

NextTokens = dict[str, dict[str, float]]  # for each text, the log-probability of each token after it


def every_step(request: Request) -> tuple[Request, list[tuple[str, str]]]:
    """A request for each (text so far, next token) on the way to a label, for a tokenizer that splits digits."""
    prompt = request.prompt.rstrip(" ")
    labels = [request.prompt[len(prompt) :] + label for label in request.labels]
    stems = {label[:length] for label in labels for length in range(len(label))}
    steps = {(label, request.terminator) for label in labels}
    steps |= {(stem, token) for stem in stems for token in ("0123456789" if stem or labels[0] == "0" else " ")}
    return Request(prompt, [text + token for text, token in sorted(steps)], terminator=""), sorted(steps)


class Recorder(LogitScorer):
    """Notes the model's next tokens. Then it gives the exact scores, or those of `remote`."""

    identity = "recorder"

    def __init__(self) -> None:
        self.model = CachedScorer(HFScorer())
        self.next_tokens: NextTokens = {}
        self.remote: LogitScorer | None = None

    def score(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Scores]]:
        widened = {request: every_step(request) for request in requests}
        read = dict(self.model.score([wide for wide, _ in widened.values()]))
        exact = {}
        for request, (wide, steps) in widened.items():
            logprobs = {"": 0.0} | dict(zip(wide.labels, read[wide].logprobs, strict=True))
            for text, token in steps:
                self.next_tokens.setdefault(wide.prompt + text, {})[token] = logprobs[text + token] - logprobs[text]
            space = request.prompt[len(wide.prompt) :]
            exact[request] = Scores(logprobs[space + label + request.terminator] for label in request.labels)
        return self.remote.score(requests) if self.remote else iter(exact.items())


def main(source: str, sample: str = "1000", length: str = "100") -> None:
    events, recorder = read_events(source), Recorder()
    settings = Settings(method="onsep", history_length=int(length))
    tokenizer = recorder.model.inner.tokenizer

    def backtest(scorer, rules=None):
        """Mines the latest history. With `rules`, the forecasts use those, so that they have the same prompts."""
        miner = Forecaster(scorer, settings)
        miner.observe(events[: events.row_of(events.splits[0])])
        forecaster = Forecaster(scorer, settings, rules=rules or miner.rules())
        run = evaluate(forecaster, events, split="valid", sample=int(sample), mine=False)
        return run, miner.rules(), miner.usage.prompts + forecaster.usage.prompts

    def model(text):
        return recorder.next_tokens.get(text) or {" " if text[-1].isdigit() else "2": math.log(0.9)}  # or a probe

    exact, rules, _ = backtest(recorder)
    backtest(estimator := Estimator())
    print(f"exact: MRR {exact.metrics['mrr']:.4f} on {len(exact.queries)} queries", flush=True)
    for route in ("completions", "completions_unbilled"):
        with Scripted(model=model, count=lambda prompt: len(tokenizer.encode(prompt))) as server:
            recorder.remote = OpenAIScorer(base_url=server.url, billed=route == "completions")
            run, _, prompts = backtest(recorder, rules)
        change, requests, estimate = run.minus(exact)["mrr"], len(server.completions()), estimator.digits[route]
        low, high = change["interval"]
        print(
            f"{route}: MRR {change['difference']:+.4f} ({low:+.4f} to {high:+.4f}), {requests / prompts:.2f} requests "
            f"a prompt, each sent {len(server.prompts()) / prompts:.2f} times; the dry run is off by "
            f"{estimate.requests / requests - 1:+.0%} in requests"
            + (f" and {estimate.prompt_tokens / server.billed - 1:+.0%} in tokens" if route == "completions" else ""),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
