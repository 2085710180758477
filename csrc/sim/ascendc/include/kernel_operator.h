// Ascend C's vector unit, for the host's compiler. docs/ascend-c.md says where each fact comes from.
//
// Note [How a kernel runs]
// Each call takes effect at once. The files below say what a call computes. The simulator, behind ascendc/core.h, owns
// the memory, the queues and the order of blocks, and makes the checks. The last parameter of a call is its site, which
// defaults to the caller's file and line.
#ifndef NPUSIM_KERNEL_OPERATOR_H
#define NPUSIM_KERNEL_OPERATOR_H

#include "ascendc/arithmetic.h"
#include "ascendc/cast.h"
#include "ascendc/copies.h"
#include "ascendc/cube.h"
#include "ascendc/language.h"
#include "ascendc/launch.h"
#include "ascendc/library.h"
#include "ascendc/masks.h"
#include "ascendc/moves.h"
#include "ascendc/operators.h"
#include "ascendc/printing.h"
#include "ascendc/queues.h"
#include "ascendc/reductions.h"
#include "ascendc/scalars.h"
#include "ascendc/sorting.h"
#include "ascendc/synchronization.h"

#endif
