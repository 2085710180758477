#pragma once

#include <cstdint>

struct ScaleData {
  int64_t length;
  int64_t factor;
};
