#include "file_guard/run.h"

#include <dlfcn.h>

#include <atomic>

#include "file_guard/kernel.h"

namespace file_guard {
namespace {

constexpr int kRefusal = EROFS;

// Each rule is its letter, a path and a null.
char g_rules[1 << 16];
std::atomic<size_t> g_rules_size{0};

thread_local bool t_is_lifted = false;
thread_local char t_refusal[256];

void say(const Path& line) {
  ask_kernel(SYS_write, STDERR_FILENO, line.c_str(), line.size());
}

Run read_run() {
  Run found{};
  Dl_info self{};
  dladdr(g_rules, &self);
  found.library = {self.dli_fname};
  found.folder = {found.library.parent()};
  found.written = {found.folder.view(), "/files"};
  found.removed = {found.folder.view(), "/removed"};
  const Path rules{found.folder.view(), "/rules"};
  const Descriptor file(ask_kernel(SYS_openat, AT_FDCWD, rules.c_str(), O_RDONLY | O_CLOEXEC));
  const long size = ask_kernel(SYS_read, file.get(), g_rules, sizeof(g_rules) - 1);
  struct stat status;
  if (size <= 0 || status_of(rules.c_str(), status) < 0) {
    say({"npu-backend: this process is part of a dry run that has ended: ", rules.view(), " is gone\n"});
    _exit(126);
  }
  g_rules_size = size;
  found.start = status.st_mtim;
  return found;
}

// What follows the rule's path, or null if it does not cover this one. "%p" stands for a process's id.
const char* past(std::string_view rule, std::string_view path) {
  while (!rule.empty()) {
    if (rule.starts_with("%p") && !path.starts_with("%p")) {
      rule.remove_prefix(2);
      path = after(path, path.find_first_not_of("0123456789"));
    } else if (path.starts_with(rule.front())) {
      rule.remove_prefix(1);
      path.remove_prefix(1);
    } else {
      return nullptr;
    }
  }
  return path.empty() || path.front() == '/' ? path.data() : nullptr;
}

}  // namespace

// The first call comes while the process has one thread: at the latest, from this library's constructor.
const Run& run() {
  static const Run found = read_run();
  return found;
}

Rule rule_for(std::string_view path) {
  run();
  Rule best = Rule::kGuarded;
  const char* rest = path.data();
  for (const char* rule = g_rules; rule < g_rules + g_rules_size; rule += std::strlen(rule) + 1) {
    if (const char* end = past(rule + 1, path); end && end >= rest) {
      best = static_cast<Rule>(*rule);
      rest = end;
    }
  }
  if (best != Rule::kFlat) return best;
  return std::count(rest, path.data() + path.size(), '/') == 1 ? Rule::kFree : Rule::kGuarded;
}

bool is_lifted() {
  return t_is_lifted;
}

long refuse(std::string_view path, std::string_view why) {
  const Path words{"dry run: ", why, ". Leave that out, or pass --allow-unknown-copies"};
  const size_t size = std::min(words.size(), sizeof(t_refusal) - 1);
  std::memcpy(t_refusal, words.c_str(), size);
  t_refusal[size] = 0;
  say({"npu-backend: ", path, ": ", words.view(), "\n"});
  return -kRefusal;
}

const char* explain(int error) {
  return error == kRefusal && t_refusal[0] ? t_refusal : nullptr;
}

GUARD_EXPORT const char* npuguardFolder() {
  return run().folder.c_str();
}

// For this thread. Gives what it was before.
GUARD_EXPORT bool npuguardLift(bool lifts) {
  const bool before = t_is_lifted;
  t_is_lifted = lifts;
  return before;
}

// For this process. The path has no link in it.
GUARD_EXPORT bool npuguardLeaveFree(const char* path) {
  run();
  const size_t size = std::strlen(path) + 2;
  if (g_rules_size + size > sizeof(g_rules)) return false;
  g_rules[g_rules_size] = static_cast<char>(Rule::kFree);
  std::strcpy(g_rules + g_rules_size + 1, path);
  g_rules_size += size;
  return true;
}

}  // namespace file_guard
