"""Servers on 127.0.0.1: the real ones, a scripted one for faults, and one for a folder."""

import json
import math
import os
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import zlib
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler, ThreadingHTTPServer


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(folder):
    """Yields its address. It closes each connection after one reply."""
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def real_server(kind, gguf, *options):
    port = str(free_port())
    command = {
        "python": [sys.executable, "-m", "llama_cpp.server", "--n_ctx", "2048"],
        "llama-server": ["llama-server", "--ctx-size", "2048", "--parallel", "1"],
    }[kind]
    process = subprocess.Popen(
        [*command, "--model", str(gguf), "--host", "127.0.0.1", "--port", port, *options],
        env=os.environ | {"HOST": "127.0.0.1", "PORT": port},  # these override the Python server's flags
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    url = f"http://127.0.0.1:{port}/v1"
    try:
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(url + "/models", timeout=5):
                break
            assert process.poll() is None, f"{kind} did not start"
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


VOCABULARY = [*"0123456789", ".", "\n", " ", "~", "][", "x", ".\n"]


def next_token(prompt):
    """An arbitrary but repeatable language model, which tends to end a number after one digit."""
    weights = {token: 1 + zlib.crc32((prompt + token).encode()) % 50 for token in VOCABULARY[:10]}
    weights |= dict.fromkeys(VOCABULARY[10:], 0.1)
    if prompt[-1].isdigit():
        weights |= dict.fromkeys([".", "\n", "]["], 2000)
    if prompt[-1] == ":":
        weights[" "] = 300
    if re.search(r" \d+$", prompt):
        weights[" "] = 3000
    return {token: math.log(weight / sum(weights.values())) for token, weight in weights.items()}


def error(status, message="no", headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


class Scripted(ThreadingHTTPServer):
    """A plain OpenAI-compatible server, on which tests/imitations.py builds.

    `fault(path, body)` may return (status, body, headers), "drop" or "hang" in place of the true reply.
    `model(prompt)` gives the log-probability of each next token, and `count(prompt)` the prompt's tokens.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, fault=None, delay=0.0, cut=None, model=next_token, count=len):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fault, self.delay, self.cut = fault or (lambda path, body: None), delay, cut
        self.next_token, self.count = model, count
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls, self.keys, self.model, self.headers, self.billed = [], set(), "toy", {}, 0
        self.lock, self.active, self.peak = threading.Lock(), 0, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients that time out or are killed hang up."""

    def completions(self):
        return [body for path, body in self.calls if path.endswith("completions")]

    def prompts(self):
        return [prompt for body in self.completions() for prompt in prompts_of(body)]

    def answer(self, path, body):
        if path == "/v1/models":
            return 200, self.listing(), {}
        if path not in ("/v1/completions", "/v1/chat/completions"):
            return error(404)
        prompts = [prompt[: self.cut] for prompt in prompts_of(body)]
        choices = [self.choice(prompt, body) | {"index": index} for index, prompt in enumerate(prompts)]
        tokens = sum(map(self.count, prompts))
        self.billed += tokens
        return 200, {"choices": choices, "usage": {"prompt_tokens": tokens}}, {}

    def listing(self):
        return {"data": [{"id": self.model}]}

    def choice(self, prompt, body):
        sampled, top = self.sample(prompt, body)
        logprobs = {"tokens": [sampled], "top_logprobs": [top]}
        if "messages" in body:
            entries = [{"token": token, "logprob": logprob} for token, logprob in [*top.items(), ("x", -9999.0)]]
            logprobs = {"content": [{"token": sampled, "top_logprobs": entries}]}
        return {"logprobs": logprobs, "finish_reason": "stop"}

    def sample(self, prompt, body):
        """The token that is generated, and the list that goes with it."""
        ranked = sorted(self.next_token(prompt).items(), key=lambda item: -item[1])
        return ranked[0][0], dict(ranked[: body.get("top_logprobs") or body["logprobs"]])


def prompts_of(body):
    prompt = body.get("prompt") or body["messages"][-1]["content"]
    return prompt if isinstance(prompt, list) else [prompt]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with server.lock:
            server.calls.append((self.path, body))
            server.keys.add(self.headers["Authorization"])
            server.headers = self.headers
            server.active += 1
            server.peak = max(server.peak, server.active)
            reply = server.fault(self.path, body) or server.answer(self.path, body)
        time.sleep(1 if reply == "hang" else server.delay)
        with server.lock:
            server.active -= 1
        if reply not in ("drop", "hang"):
            status, content, headers = reply
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
