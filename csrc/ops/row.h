// What a row of the operator table, or a hand-written kernel, may use.
#pragma once

#include "ops/core/fallback.h"
#include "ops/launch.h"
#include "ops/structured.h"
