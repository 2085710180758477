#include "sim/runtime/work.h"

#include "sim/base/host.h"

namespace npusim {

std::string Work::site() const {
  return user_site();
}

}  // namespace npusim
