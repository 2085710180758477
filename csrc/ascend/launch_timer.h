// An optional call of the simulator's. An Ascend C kernel's launch goes past the client, whose profiler would miss it.
#pragma once

// It has to call launch(context) once, and let an exception through.
using NpusimLaunchTimer = void (*)(const char* kernel, int device, void* stream, void (*launch)(void*), void* context);

extern "C" __attribute__((visibility("default"))) void npusimSetLaunchTimer(NpusimLaunchTimer timer);
