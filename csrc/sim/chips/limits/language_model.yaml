# The vendor's fused operators for a language model's last steps.
chips: [910B, 910C]
limits:

- operators: [aclnnCrossEntropyLoss, aclnnApplyTopKTopP]
  dtypes: [floats]
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  of: target
  dtypes: [int64]
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  of: weight
  dtypes: [float32]
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  require: 0 < self.size(0) <= 200000 and self.size(1) > 0
  accepts: from 1 to 200000 rows, and at least one class
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  require: ignored < self.size(1) and smoothing < 1
  accepts: an ignore_index below the number of classes, and a label_smoothing below 1
  source: [custom]

- operators: [aclnnCrossEntropyLoss]
  require: z_scale == 0 and not wants_z_loss
  accepts: no zloss
  source: [custom]

- operators: [aclnnCrossEntropyLossGrad]
  require: smoothing == 0
  accepts: no label_smoothing
  source: [custom]

- operators: [aclnnCrossEntropyLossGrad]
  require: reduction != 'mean' or (weight is None and ignored == -100)
  accepts: the gradient of a mean only with no weight and the default ignore_index
  source: [custom]

- operators: [aclnnApplyTopKTopP]
  require: p.dtype == logits.dtype
  accepts: a p of the logits' dtype
  source: [custom]

- operators: [aclnnApplyTopKTopP]
  of: k
  dtypes: [int32]
  source: [custom]

- operators: [aclnnFusedLinearOnlineMaxSum, aclnnFusedLinearCrossEntropyLossGrad]
  require: x.dtype in ('float16', 'bfloat16') and weight.dtype == x.dtype
  accepts: an input and a weight of one dtype, which is float16 or bfloat16
  source: [custom]

- operators: [aclnnFusedLinearOnlineMaxSum]
  require: x.size(1) <= 65534
  accepts: at most 65,534 features
  source: [custom]

- operators: [aclnnFusedCrossEntropyLossWithMaxSum]
  require: maxima.dtype == 'float32' and sums.dtype == 'float32' and predicted.dtype == 'float32'
  accepts: maxima, sums and predicted logits in float32
  source: [custom]

- operators: [aclnnFusedLinearCrossEntropyLossGrad]
  require: grad.dtype == 'float32' and (softmax is None or softmax.dtype == 'float32')
  accepts: a gradient and a softmax in float32
  source: [custom]

- operators: [aclnnFusedLinearCrossEntropyLossGrad]
  require: weight.size(0) >= 128
  accepts: a weight of at least 128 rows
  source: [custom]
