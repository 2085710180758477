#pragma once

#include "NPUStream.h"
