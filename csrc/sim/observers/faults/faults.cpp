#include "sim/observers/faults/faults.h"

#include <map>
#include <mutex>

#include "sim/aclnn/call.h"
#include "sim/hccl/communicator.h"

namespace npusim::faults {
namespace {

class Injector final : public Observer {
 public:
  Injector() { add_observer(*this); }

  int add(const Fault& fault) {
    const std::lock_guard lock(mutex_);
    faults_[next_token_].fault = fault;
    return next_token_++;
  }

  // Returns how often it struck.
  uint64_t remove(int token) {
    const std::lock_guard lock(mutex_);
    const auto node = faults_.extract(token);
    SIM_CHECK(node, ACL_ERROR_INVALID_PARAM, "there is no fault ", token);
    return node.mapped().strikes;
  }

  Around submitting(Work& work, Stream*) override {
    if (const auto* call = work.as<Call>()) return strike_operator(call->op().name);
    if (auto* exchange = work.as<hccl::Exchange>()) return strike_exchange(*exchange);
    return {};
  }

  void using_device(int device) override {
    SIM_CHECK(striking(Kind::kDevice, std::to_string(device)).empty(), ACL_ERROR_RT_DRV_INTERNAL_ERROR, "device ",
              device, " is lost (an injected fault)");
  }

  void allocating() override {
    SIM_CHECK(striking(Kind::kAllocation).empty(), ACL_ERROR_RT_MEMORY_ALLOCATION, "an injected fault");
  }

 private:
  struct Armed {
    Fault fault;
    uint64_t occasions = 0;
    uint64_t strikes = 0;
  };

  // Counts one occasion for the faults of this kind and subject, and gives those that strike.
  std::vector<Fault> striking(Kind kind, std::string_view subject = {}) {
    std::vector<Fault> struck;
    const std::lock_guard lock(mutex_);
    for (auto& [token, armed] : faults_) {
      if (armed.fault.kind != kind || armed.fault.subject != subject) continue;
      if (++armed.occasions < armed.fault.nth || armed.strikes == armed.fault.times) continue;
      ++armed.strikes;
      struck.push_back(armed.fault);
    }
    return struck;
  }

  // An operator's fault fails the launch. A kernel's is asynchronous, as on a card: only a synchronisation reports it.
  Around strike_operator(const char* name) {
    const auto message = [name] { return c10::str(name, " failed: an injected fault"); };
    SIM_CHECK(striking(Kind::kOperator, name).empty(), ACL_ERROR_RT_AICORE_EXCEPTION, message());
    if (striking(Kind::kKernel, name).empty()) return {};
    return [message](Run) { throw LateError(ACL_ERROR_RT_AICORE_EXCEPTION, message()); };
  }

  Around strike_exchange(hccl::Exchange& exchange) {
    const bool fails = !striking(Kind::kCollective).empty();
    std::chrono::duration<double> delay{};
    for (const Fault& fault : striking(Kind::kDelay)) delay += std::chrono::duration<double>(fault.seconds);
    return [&exchange, fails, delay](Run run) {
      if (delay.count() > 0) exchange.stall(delay);
      SIM_CHECK(!fails, HCCL_E_INTERNAL, "an injected fault");
      run();
    };
  }

  std::mutex mutex_;
  std::map<int, Armed> faults_;
  int next_token_ = 0;
};

}  // namespace

std::vector<Fault> from_environment() {
  const char* list = std::getenv("NPU_SIM_FAULT");
  return parse(list ? list : "", "NPU_SIM_FAULT");
}

int add(const Fault& fault) {
  return global<Injector>().add(fault);
}

SIM_EXPORT aclError npusimAddFault(const char* text, int* token) {
  return entry(__func__, [&] {
    SIM_CHECK(text && token, ACL_ERROR_INVALID_PARAM, "an argument is null");
    const auto parsed = parse(text, "the fault");
    SIM_CHECK(parsed.size() == 1, ACL_ERROR_INVALID_PARAM, "'", text, "' is not one fault");
    *token = add(parsed[0]);
  });
}

SIM_EXPORT aclError npusimRemoveFault(int token, uint64_t* strikes) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(strikes);
    *strikes = global<Injector>().remove(token);
  });
}

}  // namespace npusim::faults
