#include "sim/observers/dry/guesses.h"

#include <map>
#include <mutex>

#include "sim/base/entry.h"
#include "sim/base/host.h"

namespace npusim::dry {
namespace {

struct Guesses {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, uint64_t> counts;
};

}  // namespace

void note_guess(const char* what, const std::string& location) {
  const std::lock_guard lock(global<Guesses>().mutex);
  ++global<Guesses>().counts[{location, what}];
}

SIM_EXPORT void npusimNoteGuess(const char* what) {
  note_guess(what, user_location());
}

SIM_EXPORT const char* npusimGuesses() {
  static thread_local std::string json;
  std::vector<std::string> items;
  const std::lock_guard lock(global<Guesses>().mutex);
  for (const auto& [key, count] : global<Guesses>().counts) {
    items.push_back(c10::str("{\"location\": ", json::quote(key.first), ", \"guess\": ", json::quote(key.second),
                             ", \"count\": ", count, "}"));
  }
  json = "[" + c10::Join(", ", items) + "]";
  return json.c_str();
}

}  // namespace npusim::dry
