// Failures that wait for a synchronisation: see Note [A failure is reported once].
#pragma once

#include <atomic>
#include <memory>

#include "sim/base/error.h"
#include "sim/base/place.h"

namespace npusim {

// Work that failed. It follows events to the streams that wait on them, so whoever first synchronises with anything
// that depended on the work learns of it, and only they.
struct Failure {
  explicit Failure(Error error) : error(std::move(error)) {}
  Error error;
  std::atomic<bool> reported{false};

  std::string subject;
  Place place;
  bool recurs = false;  // later work fails in the same words, as all does on a broken communicator
};

void report_once(const std::shared_ptr<Failure>& failure);

// It is a bug if the program ends without having been told of this failure.
void expect_report(std::shared_ptr<Failure> failure);

// The program knows of this error, so it need not be told of work that fails with it.
void excuse_failures(const Error& error);

// An observer throws this for a failure that must wait for a synchronisation, wherever the work runs.
struct LateError : Error {
  using Error::Error;
};

// Note [torch_npu's task queue]
// That client launches from a thread of its own. If a call fails there, the queue stops for good, and drops all later
// operators in silence. A card's launch does not fail for what a kernel meets, so on that thread neither does ours.
bool is_task_queue_thread();

}  // namespace npusim
