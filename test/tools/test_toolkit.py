"""What a toolkit puts beside its libraries: the module `acl`, `npu-smi` and the version file."""

import pytest
import torch
from helpers import both_clients, run_function

pytestmark = pytest.mark.simulator


@both_clients
def test_the_module_acl(client):
    def program():
        import acl

        assert acl.rt.get_device_count() == (2, 0) and acl.get_soc_name() == "Ascend910B3"
        assert not torch.npu.is_initialized()
        held = torch.empty(100 << 20, dtype=torch.uint8, device="npu")
        free, total, status = acl.rt.get_mem_info(1)
        assert (total, status) == (1 << 30, 0) and free <= total - held.numel()
        with pytest.raises(AttributeError, match=r"acl\.mdl is not simulated"):
            acl.mdl  # noqa: B018

    flags = "--chip", "910B3", "--devices", "4", "--memory", "1G"
    run_function(program, client=client, flags=flags, ASCEND_RT_VISIBLE_DEVICES="1,3")
