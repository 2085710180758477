# Convolution. ATen checks the arguments, and turns one dimension into two, before it calls these.
convolution_overrideable: manual
convolution_backward_overrideable: manual
