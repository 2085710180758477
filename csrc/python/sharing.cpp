// Storages and events that cross processes. npu_backend/_sharing.py sends them.
#include "runtime/sharing.h"

#include <torch/csrc/Event.h>

#include "python/bindings.h"
#include "runtime/device.h"
#include "runtime/event.h"

namespace npu::python {
namespace {

// c10 makes the backend's event when its own is first recorded, and has no other way to be given one.
Event& event_in(py::handle object) {
  TORCH_CHECK_TYPE(THPEvent_Check(object.ptr()), "expected a torch.Event");
  const c10::Event& event = reinterpret_cast<THPEvent*>(object.ptr())->event;
  TORCH_CHECK_VALUE(event.device_type() == kNPU && event.eventId(), "expected an npu event that has been recorded");
  return *static_cast<Event*>(event.eventId());
}

}  // namespace

void define_sharing(py::module& module) {
  using c10::DeviceIndex;
  define(module, "device_uuid", [](DeviceIndex device) { return py::bytes(device_uuid(device)); });

  define(module, "share_storage", [](const c10::Storage& storage) {
    std::optional<py::gil_scoped_release> unlocked(std::in_place);
    const StorageHandle handle = share_storage(storage);
    unlocked.reset();
    return std::tuple(py::bytes(handle.key), handle.offset, py::bytes(handle.loan.lender), handle.loan.number);
  });
  define(module, "open_storage",
         [](DeviceIndex device, std::string key, size_t bytes, size_t offset, std::string lender, int64_t loan) {
           return open_storage({key, offset, {lender, loan}}, bytes, device);
         });
  define(module, "return_loan", [](std::string lender, int64_t loan) { borrow({lender, loan}); });
  define_blocking(module, "collect_loans", [] { collect_loans(); });

  define(module, "make_event_interprocess",
         [](py::handle event, DeviceIndex device) { event_in(event) = Event::interprocess(device); });
  define(module, "open_event_handle", [](py::handle event, DeviceIndex device, std::string handle) {
    event_in(event) = Event::from_ipc_handle(device, handle);
  });
  define(module, "event_handle", [](py::handle event) { return py::bytes(event_in(event).ipc_handle()); });
}

}  // namespace npu::python
