# Operators on lists of tensors. torch_npu takes other dtypes and orders tensor by tensor, or raises.
chips: [910B, 910C]
limits:

# Some fail on a longer list, and others return success and leave the rest untouched.
- operators: [aclnnForeachAbs, aclnnForeachAcos, aclnnForeachAddListV2, aclnnForeachAddScalarList,
              aclnnForeachAddScalarV2, aclnnForeachAddcdivScalarList, aclnnForeachAddcdivScalarV2,
              aclnnForeachAddcmulScalarList, aclnnForeachAddcmulScalarV2, aclnnForeachAsin, aclnnForeachAtan,
              aclnnForeachCopy, aclnnForeachCos, aclnnForeachCosh, aclnnForeachDivList, aclnnForeachDivScalarList,
              aclnnForeachDivScalarV2, aclnnForeachErf, aclnnForeachErfc, aclnnForeachExp, aclnnForeachExpm1,
              aclnnForeachLerpList, aclnnForeachLerpScalar, aclnnForeachLog, aclnnForeachLog10, aclnnForeachLog1p,
              aclnnForeachLog2, aclnnForeachMaximumList, aclnnForeachMaximumScalarList, aclnnForeachMaximumScalarV2,
              aclnnForeachMinimumList, aclnnForeachMinimumScalarList, aclnnForeachMinimumScalarV2, aclnnForeachMulList,
              aclnnForeachMulScalarList, aclnnForeachMulScalarV2, aclnnForeachNeg, aclnnForeachNorm,
              aclnnForeachPowList, aclnnForeachPowScalarAndTensor, aclnnForeachPowScalarList, aclnnForeachPowScalarV2,
              aclnnForeachReciprocal, aclnnForeachRoundOffNumberV2, aclnnForeachSigmoid, aclnnForeachSign,
              aclnnForeachSin, aclnnForeachSinh, aclnnForeachSqrt, aclnnForeachSubListV2, aclnnForeachSubScalarList,
              aclnnForeachSubScalarV2, aclnnForeachTan, aclnnForeachTanh, aclnnForeachZeroInplace]
  length: 50
  status: 561002
  source: [torch-fl, op-plugin]

- operators: [aclnnForeachAbs, aclnnForeachAcos, aclnnForeachAsin, aclnnForeachAtan, aclnnForeachCosh, aclnnForeachErf,
              aclnnForeachErfc, aclnnForeachExp, aclnnForeachExpm1, aclnnForeachLog, aclnnForeachLog10,
              aclnnForeachLog1p, aclnnForeachLog2, aclnnForeachReciprocal, aclnnForeachSin, aclnnForeachSinh,
              aclnnForeachTan]
  dtypes: [floats]
  refused: [float64, complex]
  source: [op-plugin]

- operators: [aclnnForeachAddcmulScalarList, aclnnForeachMaximumList, aclnnForeachMaximumScalarList,
              aclnnForeachMaximumScalarV2, aclnnForeachMinimumList, aclnnForeachMinimumScalarList,
              aclnnForeachMinimumScalarV2, aclnnForeachPowScalarAndTensor, aclnnForeachPowScalarV2,
              aclnnForeachSubScalarV2, aclnnForeachNeg, aclnnForeachSign]
  dtypes: [floats, int32]
  refused: [float64, complex]
  source: [op-plugin]

- operators: [aclnnForeachNorm]
  require: p in (1, 2)
  accepts: only the orders 1 and 2
  source: [op-plugin, torch-fl]
