#include "sim/base/findings.h"

#include <map>
#include <mutex>

#include "ascend/npusim.h"
#include "sim/base/acceptance.h"
#include "sim/base/global.h"
#include "sim/base/json.h"
#include "sim/base/traceback.h"

namespace npusim {
namespace {

// What this process has handed in.
struct Known {
  struct Entry {
    journal::Counter counter;
    std::string test;  // the latest that reached it
  };

  std::mutex mutex;
  std::map<std::string, bool> is_in_baseline;
  std::map<std::string, Entry> findings;
  std::map<std::string, journal::Counter, std::less<>> calls;
};

// pytest sets this, and a test's subprocesses inherit it.
std::string current_test() {
  const char* test = std::getenv("PYTEST_CURRENT_TEST");
  return test ? test : "";
}

// That of its origin or, in a backward pass, the name of the node.
std::string function_of(const Finding& finding) {
  const Place& place = finding.place;
  return place.origin.empty() ? place.node.substr(0, place.node.find(" (")) : place.function;
}

// The fields that tell one finding from another.
std::string identity_of(const Finding& finding) {
  using json::quote;
  return c10::str("\"kind\": ", quote(finding.kind), ", \"subject\": ", quote(finding.subject),
                  ", \"cause\": ", quote(finding.cause), ", \"location\": ", quote(finding.place.location()),
                  ", \"origin\": ", quote(finding.place.origin), ", \"function\": ", quote(function_of(finding)),
                  ", \"severity\": ", finding.severity == Severity::kError ? "\"error\"" : "\"warning\"");
}

// What accepts the finding, if anything does.
std::string_view acceptance_of(const Finding& finding, const std::string& identity) {
  const Candidate candidate{finding.kind, finding.subject, finding.cause, finding.place.origin, function_of(finding)};
  if (is_allowed_now(candidate)) return "marker";
  const std::lock_guard lock(global<Known>().mutex);
  const auto [answer, is_new] = global<Known>().is_in_baseline.try_emplace(identity);
  if (is_new) answer->second = is_in_baseline(candidate);
  return answer->second ? "baseline" : "";
}

bool keeps_going() {
  const char* value = std::getenv("NPU_SIM_KEEP_GOING");
  return value && std::string_view(value) == "1";
}

std::string details_of(const Finding& finding) {
  std::vector<std::string> chips;
  for (const std::string_view chip : finding.chips) chips.push_back(json::quote(chip));
  return c10::str("\"reason\": ", json::quote(finding.reason), ", \"source\": ", json::quote(finding.source),
                  ", \"chips\": [", c10::Join(", ", chips), "]");
}

void hand_in(const Finding& finding, std::string key) {
  const std::string test = current_test();
  const std::lock_guard lock(global<Known>().mutex);
  const auto [found, is_new] = global<Known>().findings.try_emplace(std::move(key));
  auto& [identity, entry] = *found;
  if (is_new) entry.counter = journal::new_counter();
  entry.counter.add_one();
  if (is_new) {
    journal::append(c10::str(R"({"record": "finding", "slot": )", entry.counter.slot, ", ", identity, ", ",
                             details_of(finding), "}"));
  }
  if (std::exchange(entry.test, test) != test) {
    journal::append(
        c10::str(R"({"record": "reached", "slot": )", entry.counter.slot, ", \"test\": ", json::quote(test), "}"));
  }
}

// Addresses, sizes and offsets vary from call to call, and from run to run.
std::string without_numbers(std::string_view text) {
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  std::string rest;
  for (auto at = text.begin(); at != text.end();) {
    const auto end = is_in_word(*at) ? std::find_if_not(at, text.end(), is_in_word) : at + 1;
    rest += std::isdigit(static_cast<unsigned char>(*at)) ? "N" : std::string(at, end);
    at = end;
  }
  return rest;
}

bool note_bug_that(bool can_go_on, const Bug& bug) {
  const std::string headline = c10::str(bug.kind, ": ", without_numbers(bug.summary));
  return note({.kind = "bug",
               .subject = bug.subject,
               .cause = headline,
               .reason = bug.report(),
               .severity = bug.severity,
               .raises = bug.severity == Severity::kError,
               .can_go_on = can_go_on,
               .place = bug.place});
}

}  // namespace

// Outside a run nobody would hear of a finding that is let through.
bool note(const Finding& finding) {
  if (!journal::is_open()) return finding.raises;
  const std::string identity = identity_of(finding);
  const std::string_view acceptance = acceptance_of(finding, identity);
  const bool is_let_through = finding.can_go_on && (!acceptance.empty() || keeps_going());
  const bool raises = finding.raises && !is_let_through;
  hand_in(finding, c10::str(identity, ", \"acceptance\": ", json::quote(acceptance),
                            ", \"raised\": ", raises ? "true" : "false"));
  return raises;
}

std::string Bug::report() const {
  std::string text = c10::str(kind, ": ", summary);
  for (const std::string& line : details) text += "\n  " + line;
  return c10::str(text, "\n  Fix: ", fix);
}

bool note_bug(const Bug& bug) {
  return note_bug_that(/*can_go_on=*/true, bug);
}

void report_bug(const Bug& bug, int status) {
  if (note_bug(bug)) throw Error(status, bug.report());
}

Error fatal_bug(const Bug& bug, int status) {
  note_bug_that(/*can_go_on=*/false, bug);
  return {status, bug.report()};
}

std::string note_gap(std::string words) {
  note({.kind = "not-simulated",
        .cause = words,
        .reason = words,
        .raises = true,
        .can_go_on = false,
        .place = user_place()});
  return words;
}

journal::Counter counter_of_calls(std::string_view name) {
  const std::lock_guard lock(global<Known>().mutex);
  auto& calls = global<Known>().calls;
  if (const auto found = calls.find(name); found != calls.end()) return found->second;
  const journal::Counter counter = journal::new_counter();
  journal::append(c10::str(R"({"record": "calls", "slot": )", counter.slot, ", \"name\": ", json::quote(name), "}"));
  return calls.emplace(name, counter).first->second;
}

}  // namespace npusim

void npusimNoteFinding(const char* kind, const char* subject, const char* reason, const char* source) {
  if (!npusim::journal::is_open()) return;
  npusim::Finding finding{
      .kind = kind, .subject = subject, .reason = reason, .source = source, .place = npusim::user_place()};
  // A bug that raises nothing is a warning, and its first line is its cause.
  if (finding.kind == "bug") {
    finding.cause = std::string_view(reason).substr(0, finding.reason.find('\n'));
    finding.severity = npusim::Severity::kWarning;
  }
  npusim::note(finding);
}

void npusimNoteFindingAt(const char* kind, const char* subject, const char* reason, const char* source,
                         const NpusimFrame* frames, size_t count) {
  npusim::note({.kind = kind,
                .subject = subject,
                .cause = reason,
                .reason = reason,
                .source = source,
                .raises = true,
                .can_go_on = false,
                .place = npusim::place_of({frames, count})});
}

void npusimNoteGap(const char* words) {
  npusim::note_gap(words);
}
