# Limits on the launch of a Triton kernel.
chips: [910B, 910C]
limits:

- operators: [rtKernelLaunch]
  require: programs <= 65535
  accepts: a grid (coreDim) of at most 65535 programs, unless TRITON_ALL_BLOCKS_PARALLEL=1
  source: [triton-ascend]

- operators: [rtKernelLaunch]
  require: live_bytes <= buffer_bytes
  accepts: no more than its on-chip buffer holds (ub overflow)
  source: [triton-ascend, triton-ascend-302, verl-7950]

# The pages rule out the unsigned integers too, but other pages list them, and kernels that run on cards use them.
- operators: [rtKernelLaunch]
  require: dtype not in ('float64', 'float8')
  accepts: no float64 or float8 in a Triton kernel
  source: [triton-ascend-api]
