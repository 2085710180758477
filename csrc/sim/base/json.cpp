#include "sim/base/json.h"

#include <cstdio>

namespace npusim::json {

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < 0x20 || c == '"' || c == '\\') {
      char escaped[8];
      std::snprintf(escaped, sizeof(escaped), "\\u%04x", c);
      quoted += escaped;
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + '"';
}

}  // namespace npusim::json
