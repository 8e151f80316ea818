import warnings

import pytest
from onnx.backend.test.case.node import collect_testcases


@pytest.fixture(scope="session")
def onnx_cases():
    """ONNX's own node tests."""
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases()
