"""Loading a backend only when a score is missing from the cache."""

from collections.abc import Callable, Iterator, Sequence

from ..errors import BackendError
from .cache import CacheFile, digest
from .scorer import LogitScorer, Request, Scored


class DeferredScorer(LogitScorer):
    """Reports the identity that `make()` had when it was last loaded with the same `fingerprint()`.

    The fingerprint is quick to take, and changes with whatever is likely to change the identity.
    """

    def __init__(self, make: Callable[[], LogitScorer], fingerprint: Callable[[], str], file: CacheFile) -> None:
        self._make, self._fingerprint, self._file = make, fingerprint, file
        self._scorer: LogitScorer | None = None
        key = self._key()
        if remembered := file.read([key]).get(key):
            self.identity, self.context_limit = remembered["identity"], remembered["context_limit"]
        else:
            scorer = self._load()
            self.identity, self.context_limit = scorer.identity, scorer.context_limit

    def score(self, requests: Sequence[Request]) -> Iterator[Scored]:
        scorer = self._scorer or self._load()
        if scorer.identity != self.identity:
            raise BackendError(
                f"The model was {self.identity} in the last run, and is now {scorer.identity}. Run the command "
                "again, so that scores of the two are not mixed."
            )
        return scorer.score(requests)

    def expect(self, tokens: int) -> None:
        if self._scorer:
            self._scorer.expect(tokens)

    def _load(self) -> LogitScorer:
        self._scorer = scorer = self._make()
        # The key is taken anew, since loading may have downloaded the files.
        self._file.write([(self._key(), {"identity": scorer.identity, "context_limit": scorer.context_limit})])
        return scorer

    def _key(self) -> bytes:
        return digest("identity", self._fingerprint())
