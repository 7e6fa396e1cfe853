import pytest
from copycat import CopycatScorer

from onsep.testing import ScorerContract


class TestCopycat(ScorerContract):
    @pytest.fixture
    def scorer(self):
        return CopycatScorer()
