# Limits on every operator of a chip, and on calls that are not operators.
chips: [910B, 910C]
limits:

- operators: all
  rank: 8
  source: [sglang-14159, sglang-26146, custom]

- operators: all
  chips: [910A, 310P]
  of: every
  refused: [bfloat16]
  source: [torch-npu, llamafactory-4165, llamafactory-7522]

- operators: [aclrtStreamWaitEvent]
  chips: [910B, 910C, 910A, 310P]
  require: event_device == stream_device
  accepts: only an event of the stream's own device
  status: 107003
  source: [torch-npu]

- operators: [HcclAllReduce, HcclReduce, HcclReduceScatter]
  chips: [910B]
  require: reduction != 'product' or dtype not in ('int16', 'bfloat16')
  accepts: a product of any dtype but int16 and bfloat16
  status: 5
  source: [api]
