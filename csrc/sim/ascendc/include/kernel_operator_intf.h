// Kernels include this beside kernel_operator.h, which has all that is simulated.
#include "kernel_operator.h"
