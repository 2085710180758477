"""torchair, which comes inside the torch_npu wheel."""

import pytest
import torch
from helpers import run_function


def compile_in_the_default_mode():
    import torchair
    from torchair import ge

    assert ge.DataType.DT_FLOAT == 0
    backend = torchair.get_npu_backend(compiler_config=torchair.CompilerConfig())
    step = torch.compile(lambda x: x.relu() * 2 + 1, backend=backend)
    assert step(torch.tensor([-1.0, 2.0]).npu()).tolist() == [1, 5]


@pytest.mark.slow
def test_a_ge_graph_runs_eagerly_and_is_a_gap():
    summary = run_function(compile_in_the_default_mode, client="torch_npu").stderr
    assert "graph engine (GE) is not simulated" in summary and "UNKNOWN" in summary
