// Start-up and shutdown. This is the one file that knows all the simulator's parts.
#include <fstream>

#include "sim/ascendc/launch.h"
#include "sim/chips/selection.h"
#include "sim/observers/check/checker.h"
#include "sim/observers/check/signals.h"
#include "sim/observers/dry/dry.h"
#include "sim/observers/faults/faults.h"
#include "sim/observers/host_memory/guard.h"
#include "sim/observers/nan/nan.h"
#include "sim/observers/task_queue/task_queue.h"
#include "sim/observers/timeline/timeline.h"
#include "sim/runtime/device.h"
#include "sim/runtime/page_move.h"
#include "sim/runtime/stream.h"

using namespace npusim;

namespace {

struct InitFile {
  std::string path;
};

// The one setting of aclInit's JSON file that matters here: {"defaultDevice": {"default_device": "0"}}.
std::optional<int> default_device(const char* config_file) {
  std::ifstream stream(config_file ? config_file : global<InitFile>().path.c_str());
  for (std::string word; std::getline(stream, word, '"');) {
    int device = 0;
    if (word == "default_device" && std::getline(stream, word, '"') >> device) return device;
  }
  return std::nullopt;
}

}  // namespace

aclError aclInit(const char* config_file) {
  return entry(__func__, [&] {
    start_machine(default_device(config_file), [](const Config& config) {
      const std::vector<faults::Fault> wanted = faults::from_environment();
      chips::select(chips::read_selection());
      reserve_device_addresses(config);
      if (config.modes.checked) check::start();
      if (config.modes.checked || config.modes.dry) ascendc::follow_blocks();
      if (config.modes.finds_nan) nans::start();
      if (config.modes.dry) {
        dry::start_ledger();
        dry::start_skipping(config.modes);
      }
      timeline::start_if_wanted();
      host_memory::guard();
      task_queue::watch();
      check::install_signal_handlers();
      set_fault_handler(check::install_signal_handlers);
      for (const faults::Fault& fault : wanted) faults::add(fault);
    });
  });
}

SIM_EXPORT void npusimSetInitFile(const char* path) {
  global<InitFile>().path = path;
}

aclError aclFinalize() {
  return entry(__func__, stop_machine);
}

aclError aclrtResetDevice(int32_t device) {
  return entry(__func__, [&] {
    reset_device(device);
    destroy_streams(device);
  });
}
