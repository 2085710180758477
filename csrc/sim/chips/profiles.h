// The profiles, as tables. tools/chipgen fills these and the ones in limit.h from the YAML files in this directory.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace npusim::chips {

struct Chip {
  std::string_view name;
  std::span<const std::string_view> aliases;
  int default_soc;
};

// A figure that no source gives is 0.
struct Soc {
  const char* name;
  int chip;
  int cube_cores;
  int vector_cores;
  int memory_mib;
  int usable_mib;
};

// What the profiles say of one operator, or of one call of the runtime.
struct Entry {
  std::string_view name;
  int since;                    // in kToolkits
  std::span<const int> limits;  // in kLimits
};

extern const std::span<const Chip> kChips;
extern const std::span<const Soc> kSocs;
extern const std::span<const std::string_view> kToolkits;  // oldest first
extern const std::span<const Entry> kEntries;              // sorted by name

inline Entry find_entry(std::string_view name) {
  const auto found = std::ranges::lower_bound(kEntries, name, {}, &Entry::name);
  return found != kEntries.end() && found->name == name ? *found : Entry{name, 0, {}};
}

}  // namespace npusim::chips
