# Ops that fill a tensor without reading it.
fill_.Scalar: manual
fill_.Tensor: manual
zero_: manual
