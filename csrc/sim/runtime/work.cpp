#include "sim/runtime/work.h"

#include "sim/python/frames.h"

namespace npusim {

std::string Work::site() const {
  return user_site();
}

}  // namespace npusim
