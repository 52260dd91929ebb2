"""Reading the Soundwich vectors. STEMWEAVE_VECTORS names another set in the same format."""

import json
import os
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from stemweave.tests.host import ROOT

VECTORS = Path(os.environ.get("STEMWEAVE_VECTORS") or ROOT / "tests/vectors").resolve()


@dataclass
class Case:
    folder: Path

    @cached_property
    def data(self):
        return json.loads((self.folder / "case.json").read_text("utf-8"))

    def __getitem__(self, key):
        return self.data[key]

    def _tensors(self, name):
        return {k: v.float() for k, v in load_file(self.folder / f"{name}.safetensors").items()}

    @cached_property
    def inputs(self):
        return self._tensors("inputs")

    @cached_property
    def expected(self):
        return self._tensors("expected")

    def assert_relative(self, results):
        """Every expected tensor, in the vectors' measure: the worst index of the first axis."""
        for name, expected in self.expected.items():
            result = results[name].float().cpu()
            assert result.shape == expected.shape, name
            error = (
                (result - expected).flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1)
            ).max()
            print(f"{self.folder.name} {name}: {error:.1e}")
            assert error <= self["tolerance"].get(name, self["tolerance"]["relative"]), name

    def assert_absolute(self, result, expected):
        result, expected = (torch.as_tensor(x, dtype=torch.float64) for x in (result, expected))
        torch.testing.assert_close(result, expected, rtol=0, atol=self["tolerance"]["absolute"])


CASES = [Case(file.parent) for file in sorted(VECTORS.glob("*/case.json"))]
MODEL_KINDS = ("forward", "capture", "formation", "integration", "edit")
OTHER_KINDS = ("sigmas", "timeline", "mask_pooling", "retime", "mixing", "carrier_file", "prompts")


def each_case(*kinds):
    chosen = [case for case in CASES if case["kind"] in kinds]
    return pytest.mark.parametrize("case", chosen, ids=[case.folder.name for case in chosen])


def exact_rate(rate):
    """The vectors mean the number itself, where a scene would read 29.97 as 30000/1001."""
    return str(Fraction(rate).limit_denominator(100_000))
