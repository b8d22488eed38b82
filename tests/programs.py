"""Programs that some tests need, and that pip does not install."""

import os
import shutil

import pytest


def find_program(name):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    if path := shutil.which(name):
        return path
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    stop(f"{name} is not on PATH; .ci/install-tools shows how to get it")
