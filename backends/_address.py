"""What a server's address says about who can read the requests."""

import ipaddress
from urllib.parse import urlsplit


def is_this_machine(url: str) -> bool:
    """Decided from the text alone, since any other name may resolve to anywhere."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified  # servers often print 0.0.0.0 as their address


def is_in_the_clear(url: str) -> bool:
    """Whether a request to `url` crosses a network without encryption."""
    return urlsplit(url).scheme != "https" and not is_this_machine(url)


def is_on_own_network(url: str) -> bool:
    """Whether the host is one that the public internet cannot name."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".lan", ".home.arpa"))
