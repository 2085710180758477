#pragma once

#include <string>

namespace npusim {

// Calls npu_tools.<module>.<function>(argument), which returns a string. This takes the GIL, so hold no lock.
std::string call_python(const char* module, const char* function, const std::string& argument = "");

}  // namespace npusim
