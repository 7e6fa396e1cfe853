import pytest
from copycat import CopycatScorer

from onsep.testing import ScorerContract


class TestCopycat(ScorerContract):
    overflow = None  # it takes a prompt of any length

    @pytest.fixture
    def scorer(self):
        return CopycatScorer()
