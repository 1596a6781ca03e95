import inspect

import pytest

import cacscore


@pytest.mark.parametrize("name", ["score", "batch", "read_result"])
def test_a_notebook_can_show_the_signature(name):
    assert inspect.signature(getattr(cacscore, name)).parameters
