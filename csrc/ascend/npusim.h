// The simulator's own calls. A card has none of them, so a client looks each up, and does without it if it is absent.
#pragma once

#include "ascend/acl.h"

#pragma GCC visibility push(default)
extern "C" {

// Findings. Each is placed at the calling thread's line.

// One that raises nothing, such as a "fallback" or a "missing" name.
void npusimNoteFinding(const char* kind, const char* subject, const char* reason, const char* source);

// The program needed something that is not simulated.
void npusimNoteGap(const char* words);

// For a client other than torch_npu: from now on, applies the limits that torch_npu itself puts on PyTorch's ops.
aclError npusimLimitTorchOps();

}  // extern "C"
#pragma GCC visibility pop
