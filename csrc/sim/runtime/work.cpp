#include "sim/runtime/work.h"

namespace npusim {

Place Work::place() const {
  return user_place();
}

Note Recording::note_of(const Observer& observer) const {
  const auto found = notes.find(&observer);
  return found == notes.end() ? nullptr : found->second;
}

}  // namespace npusim
