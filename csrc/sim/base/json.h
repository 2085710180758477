// The little JSON that the simulator writes.
#pragma once

#include <string>
#include <string_view>

namespace npusim::json {

// The text is UTF-8.
std::string quote(std::string_view text);

}  // namespace npusim::json
