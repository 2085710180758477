# Limits on the launch of a Triton kernel.
chips: [910B, 910C]
limits:

- operators: [rtKernelLaunch]
  require: programs <= 65535
  accepts: a grid (coreDim) of at most 65535 programs, unless TRITON_ALL_BLOCKS_PARALLEL=1
  source: [triton-ascend]

- operators: [rtKernelLaunch]
  chips: [910B]
  require: block_bytes <= 196608
  accepts: a block of at most 196608 bytes, the size of its on-chip buffer (ub overflow)
  source: [triton-ascend]
