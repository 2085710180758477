#include "sim/hccl/rendezvous.h"

#include <arpa/inet.h>
#include <c10/util/ScopeExit.h>
#include <ifaddrs.h>
#include <unistd.h>

#include <charconv>
#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "sim/base/entry.h"
#include "sim/base/host.h"
#include "sim/hccl/network.h"

namespace npusim::hccl {
namespace {

using std::chrono::milliseconds;

constexpr char kMagic[8] = "npusim1";

struct Root {
  char magic[sizeof(kMagic)];
  char address[INET_ADDRSTRLEN];
  uint16_t port;
};

// Stores that wait for their process to join its communicator.
struct Servers {
  std::mutex mutex;
  std::map<uint16_t, c10::intrusive_ptr<c10d::Store>> by_port;
};

thread_local int64_t t_next_timeout_ms = 0;

milliseconds seconds_from(const char* name, int64_t fallback) {
  constexpr int64_t kForever = 365 * 24 * 3600;
  const char* text = std::getenv(name);
  int64_t seconds = fallback;
  if (text && *text) {
    const auto [end, error] = std::from_chars(text, text + std::strlen(text), seconds);
    SIM_CHECK(error == std::errc() && !*end && seconds >= 0, HCCL_E_PARA, name, " is '", text,
              "'; it accepts a whole number of seconds, or 0 for no limit");
  }
  return std::chrono::seconds(seconds == 0 ? kForever : std::min(seconds, kForever));
}

// HCCL_SOCKET_IFNAME lists prefixes of interface names. A leading = asks for whole names, and a leading ^ excludes.
bool is_named(std::string_view patterns, std::string_view interface) {
  const bool excludes = patterns.starts_with('^');
  patterns.remove_prefix(excludes);
  const bool exact = patterns.starts_with('=');
  std::istringstream list(std::string(patterns.substr(exact)));
  for (std::string pattern; std::getline(list, pattern, ',');) {
    if (exact ? interface == pattern : interface.starts_with(pattern)) return !excludes;
  }
  return excludes && interface != "lo";
}

std::string local_address() {
  const char* ip = std::getenv("HCCL_IF_IP");
  const char* names = std::getenv("HCCL_SOCKET_IFNAME");
  const bool by_ip = ip && *ip;
  if (!by_ip && !(names && *names)) return "127.0.0.1";

  ifaddrs* interfaces = nullptr;
  SIM_CHECK(getifaddrs(&interfaces) == 0, HCCL_E_SYSCALL, "cannot list network interfaces: ", std::strerror(errno));
  const auto cleanup = c10::make_scope_exit([&] { freeifaddrs(interfaces); });
  for (const ifaddrs* i = interfaces; i; i = i->ifa_next) {
    if (!i->ifa_addr || i->ifa_addr->sa_family != AF_INET) continue;
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(i->ifa_addr)->sin_addr, address, sizeof(address));
    if (by_ip ? std::string_view(ip) == address : is_named(names, i->ifa_name)) return address;
  }
  throw Error(HCCL_E_PARA, by_ip ? c10::str("HCCL_IF_IP is '", ip, "'; it accepts an IPv4 address of this machine")
                                 : c10::str("HCCL_SOCKET_IFNAME is '", names,
                                            "'; it accepts the name of an interface that has an IPv4 address"));
}

// The group crosses from Python to C++ through c10d's registry, under a name that is then given up.
template <class Callback, class... Arguments>
c10::intrusive_ptr<c10d::Backend> make_group(Callback callback, const std::string& name, Arguments... arguments) try {
  call_back(HCCL_E_TCP_CONNECT, callback, name.c_str(), arguments...);
  const auto backend = c10d::resolve_process_group(name)->getBackend(c10::kCPU);
  call_back(HCCL_E_INTERNAL, &npusimCallbacks::forget_group, name.c_str());
  return backend;
} catch (const c10::Error& error) {
  throw Error(HCCL_E_UNAVAIL, error.what_without_backtrace());
}

}  // namespace

// The socket is bound here because a store that binds its own listens on every interface.
HcclRootInfo create_root_info() {
  if (!g_network.has_peers) return {};
  Root root{};
  std::ranges::copy(kMagic, root.magic);
  local_address().copy(root.address, sizeof(root.address) - 1);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  inet_pton(AF_INET, root.address, &address.sin_addr);
  socklen_t length = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0 || bind(listener, generic, length) || listen(listener, SOMAXCONN) ||
      getsockname(listener, generic, &length)) {
    const Error error(HCCL_E_SYSCALL, c10::str("cannot listen on ", root.address, ": ", std::strerror(errno)));
    close(listener);
    throw error;
  }
  root.port = ntohs(address.sin_port);

  c10d::TCPStoreOptions options;
  options.port = root.port;
  options.isServer = true;
  options.waitWorkers = false;
  options.masterListenFd = listener;
  auto server = c10::make_intrusive<c10d::TCPStore>(root.address, options);
  std::lock_guard lock(global<Servers>().mutex);
  global<Servers>().by_port[root.port] = std::move(server);

  HcclRootInfo info{};
  std::memcpy(&info, &root, sizeof(root));
  return info;
}

Transport connect(const HcclRootInfo& info, uint32_t rank, uint32_t ranks) {
  const milliseconds chosen(std::exchange(t_next_timeout_ms, 0));
  if (!g_network.has_peers)
    return {make_group(&npusimCallbacks::make_lone_group, "npusim:alone", rank, ranks), {}, chosen};
  Root root{};
  std::memcpy(&root, &info, sizeof(root));
  root.address[sizeof(root.address) - 1] = '\0';
  SIM_CHECK(std::ranges::equal(root.magic, kMagic), HCCL_E_PARA, "the root info is not from HcclGetRootInfo");

  // A timeout from the client replaces the defaults, and a variable that is set can only shorten it.
  const auto timeout_from = [&](const char* name, int64_t fallback) {
    return chosen.count() ? std::min(chosen, seconds_from(name, 0)) : seconds_from(name, fallback);
  };
  Transport transport{.gloo = {}, .server = {}, .timeout = timeout_from("HCCL_EXEC_TIMEOUT", 1836)};
  const std::string address = local_address();
  if (std::lock_guard lock(global<Servers>().mutex); address == root.address) {
    if (auto node = global<Servers>().by_port.extract(root.port)) transport.server = std::move(node.mapped());
  }

  const std::string name = c10::str("npusim:", root.address, ":", root.port, ":", rank);
  transport.gloo = make_group(&npusimCallbacks::connect_group, name, root.address, root.port, address.c_str(), rank,
                              ranks, timeout_from("HCCL_CONNECT_TIMEOUT", 120).count(), transport.timeout.count());
  return transport;
}

}  // namespace npusim::hccl

SIM_EXPORT void npusimSetNextCommTimeout(int64_t milliseconds) {
  npusim::hccl::t_next_timeout_ms = milliseconds;
}
