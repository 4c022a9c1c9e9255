"""Names that the docstrings' examples take for granted."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import statreg as sr

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace.update(sr=sr, np=np, pd=pd)
