// Start-up and shutdown. This is the one file that knows all the simulator's parts.
#include "sim/check/checker.h"
#include "sim/check/signals.h"
#include "sim/faults/faults.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

using namespace npusim;

aclError aclInit(const char*) {
  return entry(__func__, [] {
    start_machine([](const Config& config) {
      const std::vector<faults::Fault> wanted = faults::from_environment();
      reserve_device_addresses(config);
      if (config.checked) check::start();
      check::install_signal_handlers();
      for (const faults::Fault& fault : wanted) faults::add(fault);
    });
  });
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
