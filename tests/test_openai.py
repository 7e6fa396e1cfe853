"""The OpenAI backend against a scripted loopback server: faults, dialects and costs."""

import json
import math
import random
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import numpy as np
import pytest
from conftest import SMOL, as_csv
from imitations import VLLM
from onsep.backends.openai import OpenAIScorer
from servers import Scripted, error, free_port, next_token
from tokenizers import Tokenizer

from onsep import OnsepError, Request
from onsep.base.paths import cache_folder
from onsep.base.probability import softmax
from onsep.scoring.check import LABELS, pattern, scores_of
from onsep.scoring.walk import Walk

KEY = "sk-test-not-a-real-key"
HTML = (200, "<html>Sign in</html>", {"Content-Type": "text/html"})
NULL_CHOICES = (200, {"choices": None}, {})
NULL_LOGPROBS = (200, {"choices": [{"logprobs": None}]}, {})
TEMPORARY = [error(429, headers={"Retry-After": "0"}), error(500), error(503), "drop", "hang", HTML]
TEMPORARY += [NULL_CHOICES, NULL_LOGPROBS, (200, "{broken", {})]
# openrouter.ai/docs/errors, and its page on limits
PROVIDER_DOWN = error(200, "Provider disconnected", code=502)
IN_FLIGHT = error(402, "In-flight budget exhausted", {"Retry-After": "0"}, code=402)
TEMPORARY += [PROVIDER_DOWN, IN_FLIGHT, (200, {"choices": [{"error": {"code": 429, "message": "Slow down"}}]}, {})]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def waits(monkeypatch):
    """The waits between attempts, noted and not taken."""
    from onsep.backends import _http

    noted, wait = [], _http._wait
    monkeypatch.setattr(_http, "_wait", lambda state: noted.append(wait(state)) or 0)
    return noted


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def job(example, write):
    events = write("events.csv", as_csv(example))
    options = ["--method", "onsep", "--sample", "6", "--history-length", "12", "--format", "json"]
    return lambda url: ["evaluate", str(events), *options, "--backend", "openai", "--base-url", url]


def exact(request):
    return [
        sum(next_token(request.prompt + text[:i])[c] for i, c in enumerate(text))
        for text in (label + request.terminator for label in request.labels)
    ]


def stored():
    with suppress(sqlite3.Error), closing(sqlite3.connect(cache_folder() / "scores-1.sqlite")) as db:
        return db.execute("SELECT count(*) FROM scores").fetchone()[0]
    return 0


def test_temporary_faults_change_nothing(onsep, job, waits, tmp_path):
    rng = random.Random(0)
    outputs = []
    for rate in (0, 0.3):
        with Scripted(lambda path, body, rate=rate: rng.random() < rate and rng.choice(TEMPORARY)) as server:
            onsep(*job(server.url), "--no-cache", "--timeout", 0.3, "--predictions", tmp_path / "out")
            outputs.append((tmp_path / "out").read_text().replace(server.url, ""))
    assert outputs[0] == outputs[1] and len(waits) > 5


@pytest.mark.parametrize("healthy", [0, 12], ids=["at the start", "later"])
@pytest.mark.parametrize(
    ("fault", "message", "retried"),
    [
        (error(401, f"Incorrect key {KEY}"), "OPENAI_API_KEY", False),
        (error(429, type="insufficient_quota"), "billing", False),
        (error(429, code="project_spend_limit_exceeded"), "billing", False),
        (error(429, headers={"Retry-After": "86400"}), "later", False),
        (error(400, f"Bad header: Bearer {KEY}"), "Bad header", False),
        (error(500, KEY), "answered 500", True),
        (PROVIDER_DOWN, "Provider disconnected", True),
        (IN_FLIGHT, "--concurrency", True),
        (error(402, "Insufficient credits", code=402), "billing", False),
        (error(200, "Insufficient credits", code=402), "billing", False),
        ("drop", "Cannot reach", True),
        (HTML, "web page", True),
        (NULL_CHOICES, "null choices", True),
        (NULL_LOGPROBS, "no log-probabilities", True),
    ],
)
def test_a_permanent_fault_gives_one_message(onsep, job, waits, tmp_path, healthy, fault, message, retried):
    with Scripted(lambda path, body: len(server.calls) > healthy and fault) as server:
        result = onsep(*job(server.url), "--model", "toy", "--concurrency", 1, fails=message)
    assert bool(waits) == retried and server.keys == {f"Bearer {KEY}"} and KEY not in result.output
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("fault", "blamed"),
    [
        (error(401, "User not found"), {"OPENAI_API_KEY"}),
        (error(403, "Your API key is disabled"), {"OPENAI_API_KEY"}),
        (error(403, "You are not allowed to request logprobs from this model"), set()),
        (error(403, "Country, region, or territory not supported"), set()),
        (error(403, "Key limit exceeded"), set()),
        (error(404, "The model `toy` does not exist", code="model_not_found"), set()),
        (error(404, "File Not Found"), {"base_url"}),
        (error(400, "temperature must be 0"), set()),
        (error(503, "Loading model"), set()),
    ],
)
@pytest.mark.parametrize("model", [None, "toy"])
def test_an_error_gives_the_servers_reason_and_blames_only_its_cause(waits, fault, blamed, model):
    with Scripted(lambda path, body: fault) as server, pytest.raises(OnsepError) as raised:
        OpenAIScorer(model, base_url=server.url)
    assert fault[1]["error"]["message"] in str(raised.value)
    assert set(re.findall("OPENAI_API_KEY|base_url", str(raised.value))) == blamed


@pytest.mark.parametrize("fault", ["drop", HTML])
def test_an_address_that_has_worked_is_not_blamed(waits, fault):
    with Scripted() as server:
        scorer = OpenAIScorer(base_url=server.url)
        server.fault = lambda path, body: fault
        with pytest.raises(OnsepError) as raised:
            scores_of(scorer, [pattern("1")])
    assert "base_url" not in str(raised.value)


def test_bad_addresses(onsep, waits):
    check = ("check", "--backend", "openai", "--base-url")
    onsep(*check, f"http://127.0.0.1:{free_port()}/v1", fails="server is running")
    assert not waits
    assert "secret" not in onsep(*check, "http://me:secret@127.0.0.1:1/v1", fails="no password").output


def test_retry_after_is_honoured(waits):
    faults = [error(429, headers={"Retry-After": "7"}), error(503, headers={"retry-after-ms": "1500"})]
    faults.append(error(429, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}))
    with Scripted(lambda path, body: faults and faults.pop(0)) as server:
        OpenAIScorer(base_url=server.url)
    assert waits == [7, 1.5, 0] and [path for path, _ in server.calls].count("/v1/models") == 4


def test_a_limit_for_each_minute_is_waited_out(waits):
    with Scripted(lambda path, body: sum(waits) < 60 and error(429)) as server:
        OpenAIScorer(base_url=server.url)
        waits.clear()
        faults = [error(429, metadata={"headers": {"X-RateLimit-Reset": str(round(1000 * time.time()) + 50_000)}})]
        server.fault = lambda path, body: faults and faults.pop()
        OpenAIScorer(base_url=server.url)
    assert waits == pytest.approx([50], abs=5)


def test_a_killed_run_loses_no_finished_score(onsep, job):
    with Scripted(delay=0.04) as server:
        process = subprocess.Popen([sys.executable, "-m", "onsep", *job(server.url), "--concurrency", "1"])
        while stored() < 15 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
        assert process.wait() == -9
        before, server.delay = set(server.prompts()), 0
        server.calls.clear()
        resumed = json.loads(onsep(*job(server.url)).stdout)
        again = {prompt for prompt in server.prompts() if prompt.endswith(("is: ", ","))} & before
        assert len(before) > 15 and len(again) <= 6  # those in flight, or on their way to the disk
        assert resumed["metrics"] == json.loads(onsep(*job(server.url), "--no-cache").stdout)["metrics"]
        assert json.loads(onsep(*job(server.url)).stdout)["usage"]["http_requests"] == 0


@pytest.mark.parametrize("route", ["chat", "completions", "completions_unbilled"])
def test_a_dry_run_calls_nothing_and_is_within_a_fifth(onsep, job, route):
    tokenizer = Tokenizer.from_pretrained(SMOL)
    way = {"chat": ["--route", "chat"], "completions": [], "completions_unbilled": ["--billed", "no"]}[route]
    # The scripted server bills a chat for the user's message alone, and the instruction and template are 32 tokens.
    with Scripted(count=lambda prompt: len(tokenizer.encode(prompt)) + 32 * (route == "chat")) as server:
        command = [*job(server.url), "--history-length", 60, "--sample", 40, "--concurrency", 1, *way]
        estimate = json.loads(onsep(*command, "--dry-run").stdout)["estimate"][route]
        assert not server.calls
        result = json.loads(onsep(*command).stdout)
    tokens = result["usage"]["prompt_tokens"] if route == "completions_unbilled" else server.billed
    assert f":digits:{route}:" in result["model"]
    assert estimate["requests"] == pytest.approx(len(server.completions()), rel=0.2)
    assert estimate["prompt_tokens"] == pytest.approx(tokens, rel=0.2)


def test_caps_hold(onsep, job):
    with Scripted() as server:
        onsep(*job(server.url), "--no-cache", "--max-requests", 20, fails="--max-requests 20")
        assert len(server.completions()) == 20
        server.billed = 0
        onsep(*job(server.url), "--no-cache", "--max-tokens", 2000, fails="--max-tokens 2000")
        assert 2000 <= server.billed < 2000 + 3 * max(map(len, server.prompts()))


@pytest.mark.parametrize("cap", [("--max-requests", 10), ("--max-tokens", 300)], ids=lambda cap: cap[0])
def test_a_capped_run_that_is_repeated_makes_progress(onsep, job, cap):
    counts = []
    with Scripted(delay=0.005) as server:
        for _ in range(3):
            onsep(*job(server.url), *cap, fails="goes on from here")
            counts.append(stored())
    assert 0 < counts[0] < counts[1] < counts[2]


def test_a_cap_that_allows_no_progress_says_so_and_names_one_that_does(onsep, job):
    with Scripted() as server:
        onsep(*job(server.url), "--max-requests", 1, fails="no further")
        message = onsep(*job(server.url), "--max-requests", 3, fails="no further").stderr
        assert not stored()
        onsep(*job(server.url), "--max-requests", re.search(r"to (\d+) or more", message)[1], fails="goes on")
    assert stored()


def test_a_token_cap_is_refused_where_no_tokens_are_counted():
    with Scripted(count=lambda prompt: 0) as server, pytest.raises(OnsepError, match="max_requests"):
        OpenAIScorer(base_url=server.url, max_tokens=1000)


def test_after_ctrl_c_no_request_starts(interruptible):
    """Each lane has a long walk ahead of it, one request at a time, or is waiting to retry."""
    requests = [Request(f"{n} is ", LABELS) for n in range(8)]
    busy = error(429, headers={"Retry-After": "0.1"})
    with Scripted(lambda path, body: isinstance(body.get("prompt"), list) and error(500)) as server:
        scorer = OpenAIScorer(base_url=server.url, billed=False)
        main, sent = threading.main_thread().ident, []

        def interrupt(path, body):
            sent.append(body["prompt"])
            if len(sent) == 8:
                signal.pthread_kill(main, signal.SIGINT)
            return body["prompt"].startswith("0") and busy

        server.fault, server.delay = interrupt, 0.05
        with pytest.raises(KeyboardInterrupt):
            list(scorer.score(requests))
        at_once = len(sent)
        time.sleep(0.4)
    assert len(sent) <= at_once + 4 and len(sent) < 16  # at most one for each lane was already on its way


def test_ctrl_c_does_not_wait_for_a_reply(job, interruptible):
    with Scripted() as server:
        process = subprocess.Popen([sys.executable, "-m", "onsep", *job(server.url)], stderr=subprocess.PIPE, text=True)
        while len(server.calls) < 10 and process.poll() is None:
            time.sleep(0.01)
        server.delay, seen = 60, len(server.calls)
        while len(server.calls) == seen and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].endswith("Aborted!\n") and server.active


def test_a_timeout_of_years_is_taken():
    with Scripted() as server:
        assert dict(OpenAIScorer(base_url=server.url, timeout=1e9).score([Request("a is ", "01")]))


def test_a_billed_prompt_is_sent_three_times_at_most():
    requests = [Request(f"{'ab' * n} is ", map(str, range(labels))) for n, labels in enumerate((5, 14, 45, 120), 9)]
    with Scripted() as server:
        scorer = OpenAIScorer(base_url=server.url)
        scores = [scores_of(scorer, [request])[0] for request in requests]
    sent = [sum(prompt.startswith(request.prompt) for prompt in server.prompts()) for request in requests]
    assert sent == [2, 2, 3, 3]  # the first has no fork, but as the longest so far it is checked for cuts
    for request, ours in zip(requests, scores, strict=True):
        assert softmax(ours.logprobs) == pytest.approx(softmax(exact(request)), abs=0.02)


def test_a_server_that_cuts_prompts_is_noticed():
    with Scripted(cut=200) as server:
        scorer = OpenAIScorer(base_url=server.url)
        scores_of(scorer, [pattern("1", 2)])
        with pytest.raises(OnsepError, match="cuts prompts"):
            scores_of(scorer, [pattern("1", 20)])


def test_concurrency_is_bounded_and_used():
    with Scripted(delay=0.02) as server:
        requests = [Request(f"{n}abc,", LABELS[:2]) for n in range(12)]
        scores_of(OpenAIScorer(base_url=server.url, concurrency=3), requests)
    assert server.peak == 3


@pytest.mark.parametrize(("kind", "top"), [(Scripted, 20), (VLLM, 1)])
def test_the_full_walk_gives_the_true_probabilities_in_a_few_requests(kind, top):
    with kind() as server:
        scorer = OpenAIScorer(base_url=server.url, top_logprobs=top, billed=False)
        _, scores = scores_of(scorer, [pattern("1", 9)]) + scores_of(scorer, [pattern("1")])
    assert ("chosen-tokens" in scorer.identity) == (kind is VLLM) and scores.unseen < 0.03 and scores.http_requests <= 3
    assert softmax(scores.logprobs) == pytest.approx(softmax(exact(pattern("1"))), abs=0.01)


def test_unseen_labels_share_the_leftover_in_the_prompts_order():
    tops = {"": {"2": 0.5, "1": 0.2, "the": 0.1}, "2": {".": 1.0}, "1": {".\n": 1.0}}
    reading = Walk(LABELS, ".", 3, whole_numbers=True).in_full(lambda texts: [tops.get(text) for text in texts])
    logprobs, unseen = reading.logprobs, reading.unseen
    assert np.argsort(-logprobs).tolist() == [2, 1, 0, *range(3, 14)] and len(set(logprobs)) == 14
    assert math.exp(logprobs[0]) < 0.1 and 0.1 < unseen < 0.2 / 0.9


def test_a_sparing_walk_does_not_hold_the_one_terminator_it_reads_against_its_label():
    tops = {"": {"1": 0.5, "2": 0.4}, "1": {".": 0.4, ",": 0.35, "2": 0.2}}
    reading = Walk(LABELS, ".", 3, whole_numbers=False).sparingly(lambda texts: [tops[text] for text in texts])
    p = np.exp(reading.logprobs)
    assert (p[1], p[2], p[12]) == pytest.approx((0.375, 0.4, 0.1)) and p[10] > p[11] > p[13] > 0.001


def test_half_a_terminator_is_not_followed_where_the_whole_is_a_token():
    tops, rounds = {"": {"0": 0.6, "1": 0.4}, "0": {"][": 0.5, "]": 0.5}, "1": {"]": 1.0}, "1]": {"[": 0.5}}, []
    reading = Walk("01", "][", 20, False).in_full(lambda texts: rounds.append(texts) or [tops[t] for t in texts])
    assert rounds == [[""], ["1", "0"], ["1]"]] and np.exp(reading.logprobs) == pytest.approx([0.3, 0.2])


def test_a_strict_chat_only_server_is_negotiated_with(waits):
    def strict(path, body):
        if path == "/v1/completions":
            return error(404)
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if body and body.get("reasoning_effort") != "none":
            return error(400, "'logprobs' is not supported with this model.")
        return body.get("top_logprobs", 0) > 5 and error(400, "'top_logprobs' must be at most 5.")

    with Scripted(strict) as server:
        scorer = OpenAIScorer(base_url=server.url)
        (scores,) = scores_of(scorer, [pattern("1")])
    assert scorer.identity.endswith("chat:top-5") and not waits and scores.unseen > 0
    assert np.argmax(scores.logprobs) == np.argmax(exact(pattern("1")))


def test_other_weights_under_the_same_name_get_another_identity():
    with Scripted() as server:
        first = OpenAIScorer("any", base_url=server.url).identity
        server.model = "other"
        assert OpenAIScorer("any", base_url=server.url).identity != first
