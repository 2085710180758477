// Whatever a run learns is a finding. Each is handed in when it first happens: see Note [The run's journal].
#pragma once

#include <c10/util/StringUtil.h>

#include <vector>

#include "sim/base/error.h"
#include "sim/base/journal.h"
#include "sim/base/place.h"

namespace npusim {

enum class Severity : uint8_t {
  kError,
  kWarning,  // harmless on a card, so it raises nothing and changes no verdict
};

// npu_tools/_findings/model.py describes the fields. Findings with one kind, subject, cause and place are counted as
// one.
struct Finding {
  std::string_view kind;
  std::string_view subject = {};
  std::string_view cause = {};
  std::string reason = {};
  std::string_view source = {};
  std::vector<std::string_view> chips = {};
  Severity severity = Severity::kError;
  bool raises = false;  // unless the run lets it through
  bool can_go_on = true;
  Place place = {};
};

// Hands it in. This is the one place that decides whether a finding raises, which it returns.
bool note(const Finding& finding);

// A bug of the user's.
struct Bug {
  std::string_view kind;             // "race"
  std::string summary;               // what that means, in words that do not vary from call to call
  std::vector<std::string> details;  // a line each
  std::string fix;
  Place place;
  std::string subject = {};  // the operator or the kernel, if there is one
  Severity severity = Severity::kError;

  std::string report() const;
};

// Hands it in, and says whether to raise it. If not, the caller goes on as if it had found nothing.
[[nodiscard]] bool note_bug(const Bug& bug);

// The same, and throws if it is to be raised.
void report_bug(const Bug& bug, int status = ACL_ERROR_RT_AICORE_EXCEPTION);

// For a bug after which the call cannot be computed. Hands it in, and gives the error to throw.
[[nodiscard]] Error fatal_bug(const Bug& bug, int status = ACL_ERROR_RT_AICORE_EXCEPTION);

// Hands in that the program needed something which the simulator lacks. It gives the words back, for the error:
//
//   TORCH_CHECK(!padded, note_gap("padded_mode is not simulated"));
std::string note_gap(std::string words);

template <class First, class Second, class... Rest>
std::string note_gap(const First& first, const Second& second, const Rest&... rest) {
  return note_gap(c10::str(first, second, rest...));
}

// Counts the calls of an operator, or of a function of the runtime that does device work. Keep the result.
journal::Counter counter_of_calls(std::string_view name);

}  // namespace npusim
