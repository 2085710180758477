"""What torch_npu's backends of `torch.compile` need where there is no graph engine and no Triton compiler."""
