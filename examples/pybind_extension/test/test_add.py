import unittest

import npu_add
import torch


class TestAdd(unittest.TestCase):
    def test_matches_the_cpu(self):
        x, y = torch.randn(2, 8, 2048, dtype=torch.float16)
        torch.testing.assert_close(npu_add.ops.add(x.npu(), y.npu()).cpu(), x + y)

    def test_views_need_no_copy(self):
        x = torch.randn(9, 8)
        torch.testing.assert_close(npu_add.ops.add(x.npu()[1:].t(), x.npu()[:-1]).cpu(), x[1:].t() + x[:-1])

    def test_a_cpu_tensor_is_refused(self):
        with self.assertRaisesRegex(RuntimeError, "same device"):
            npu_add.ops.add(torch.ones(2).npu(), torch.ones(2))


if __name__ == "__main__":
    unittest.main()
