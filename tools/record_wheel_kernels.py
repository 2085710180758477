"""Renews the record of torch_npu's kernels. Run it under `npu-backend run --client torch_npu`."""

import json

from npu_tools._alias import wheel_kernels

if __name__ == "__main__":
    wheel_kernels.RECORD.write_text(json.dumps(wheel_kernels.measure(), indent=1) + "\n")
