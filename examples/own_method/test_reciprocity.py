import pytest
from reciprocity import Reciprocity

from onsep import Forecaster
from onsep.testing import MethodContract


class TestReciprocity(MethodContract):
    @pytest.fixture
    def forecaster(self):
        return Forecaster(method=Reciprocity)
