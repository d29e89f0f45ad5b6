"""With TEST_OVER_TCP set, no `Rti` of these tests offers shared memory."""

import functools
import os

import pytest

import tagline


@pytest.fixture(autouse=True)
def transport(monkeypatch: pytest.MonkeyPatch) -> None:
    if "TEST_OVER_TCP" in os.environ:
        monkeypatch.setattr(tagline.Rti, "__init__", functools.partialmethod(tagline.Rti.__init__, shared_memory=False))
