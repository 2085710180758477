from __future__ import annotations

import unittest
from typing import Any

import torch
from torch.testing._internal import common_utils

from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)


def run_tests() -> None:
    # PyTorch's runner would need xmlrunner wherever the variable CI is set.
    unittest.main()


class TestCase(common_utils.TestCase):
    def assertEqual(  # type: ignore[override]
        self, x: Any, y: Any, prec: float | None = None, message: str = "", **options: Any
    ) -> None:
        """torch_npu's third argument is an absolute tolerance."""
        tolerances = {} if prec is None else {"atol": prec, "rtol": 0}
        super().assertEqual(x, y, **{"msg": message or None, "exact_dtype": False, **tolerances, **options})

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Passes if the share of elements that are out of tolerance, absolute or else relative, is within it too."""
        if isinstance(x, list | tuple) and isinstance(y, list | tuple):
            self.assertEqual(len(x), len(y))
            for pair in zip(x, y, strict=True):
                self.assertRtolEqual(*pair, prec, prec16, auto_trans_dtype, message)
            return
        x, y = (torch.as_tensor(value).detach().cpu() for value in (x, y))
        x = x.to(y.dtype) if auto_trans_dtype else x
        if (x.shape, x.dtype) != (y.shape, y.dtype):
            self.fail(message or f"{x.dtype} {tuple(x.shape)} is not {y.dtype} {tuple(y.shape)}")
        tolerance = prec16 if x.dtype in (torch.float16, torch.bfloat16) else prec
        x, y = (value.to(torch.promote_types(value.dtype, torch.float64)) for value in (x, y))
        error = (x - y).abs().masked_fill((x == y) | (x.isnan() & y.isnan()), 0)
        relative = error / torch.maximum(x.abs(), y.abs()).nan_to_num().clamp_min(1e-9)
        wrong = min(int((~(measure <= tolerance)).sum()) for measure in (error, relative))
        if wrong > x.numel() * tolerance or error.isnan().any():
            self.fail(message or f"{wrong} of {x.numel()} elements differ by more than {tolerance}")
