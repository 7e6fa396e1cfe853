"""Where the API key may go. Only loopback servers are contacted."""

import pytest
from onsep.backends._address import is_in_the_clear
from onsep.backends.openai import OpenAIScorer
from servers import Scripted, error

KEY = "sk-test-not-a-real-key"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def far_away(monkeypatch):
    """The loopback server is taken for another machine."""
    monkeypatch.setattr("onsep.backends._address.is_this_machine", lambda url: False)


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "127.8.9.1", "localhost", "LOCALHOST:1", "[::1]:80", "0.0.0.0"])
def test_this_machine_needs_no_encryption(host):
    assert not is_in_the_clear(f"http://{host}/v1")


@pytest.mark.parametrize(
    "host", ["192.0.2.1", "[2001:db8::1]", "gpu.invalid", "localhost.invalid", "127.0.0.1.invalid"]
)
def test_another_machine_needs_https(host):
    assert is_in_the_clear(f"http://{host}/v1") and not is_in_the_clear(f"https://{host}/v1")


def test_a_server_that_needs_no_key_gets_none_in_the_clear(far_away):
    with Scripted() as server:
        OpenAIScorer(base_url=server.url)
    assert server.keys == {"Bearer none"}


def test_sending_the_key_in_the_clear_must_be_asked_for(onsep, far_away):
    with Scripted(lambda path, body: f"Bearer {KEY}" not in server.keys and error(401)) as server:
        check = ("check", "--backend", "openai", "--base-url", server.url, "--model", "toy")
        onsep(*check, fails="--send-key-over-http")
        assert server.keys == {"Bearer none"}
        onsep(*check, "--send-key-over-http")


def test_a_proxy_never_sees_the_key_for_this_machine(monkeypatch):
    with Scripted() as server, Scripted() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        OpenAIScorer(base_url=server.url)
    assert not proxy.calls and server.keys == {f"Bearer {KEY}"}


def test_a_servers_escape_codes_do_not_reach_the_terminal():
    refusal = error(400, "bad\x1b]0;title\x07 \x9b2J\u202erequest")
    with Scripted(lambda path, body: refusal) as server, pytest.raises(Exception, match=r"bad.*request") as raised:
        OpenAIScorer("toy", base_url=server.url)
    assert str(raised.value).isprintable()


@pytest.mark.parametrize("quoted", ["sk-test-********-key", "****-key", "st-not-a-re...", f"'{KEY}'"])
def test_no_part_of_the_key_is_repeated_from_a_servers_reason(quoted):
    refusal = error(401, f"Incorrect API key provided: {quoted} is not known")
    with Scripted(lambda path, body: refusal) as server, pytest.raises(Exception, match="is not known") as raised:
        OpenAIScorer("toy", base_url=server.url)
    assert not any(part in str(raised.value) for part in ("sk-", "-key", "not-a"))
