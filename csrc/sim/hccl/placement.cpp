#include "sim/hccl/placement.h"

#include <ATen/ops/from_blob.h>

#include <charconv>
#include <sstream>

#include "sim/aclnn/plain_aten.h"
#include "sim/base/findings.h"
#include "sim/chips/refusals.h"
#include "sim/hccl/network.h"

namespace npusim::hccl {
namespace {

// That of a card's own network interface (vllm-project/vllm-ascend issue 4725).
constexpr uint32_t kDefaultPort = 16666;
constexpr uint32_t kPorts = 1 << 16;

// The first that is set decides. No source says that setting only a later one is too little, so that is accepted. Each
// variable's ports are apart from the others'.
constexpr const char* kPortVariables[] = {"HCCL_NPU_SOCKET_PORT_RANGE", "HCCL_HOST_SOCKET_PORT_RANGE",
                                          "HCCL_IF_BASE_PORT"};

struct Placement {
  int64_t machine, card;
  int64_t lacks_port, port_holder;
};

std::optional<uint32_t> read_port(std::string_view text) {
  uint32_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  return error == std::errc() && end == text.end() && port < kPorts ? std::optional(port) : std::nullopt;
}

std::vector<PortRange> read_ports(const char* variable, std::string text, uint32_t base) {
  const std::string given = text;
  std::erase_if(text, [](unsigned char c) { return std::isspace(c); });
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  std::vector<PortRange> ranges;
  std::istringstream list(text == "auto" ? "" : text);
  for (std::string item; std::getline(list, item, ',');) {
    const size_t dash = item.find('-');
    const auto first = read_port(item.substr(0, dash));
    const auto last = dash == item.npos ? first : read_port(item.substr(dash + 1));
    SIM_CHECK(first && last && *first <= *last, HCCL_E_PARA, variable, " is '", given,
              "'; it accepts auto, or ports and ranges of ports that are separated by commas, as in 61000-61050");
    ranges.push_back({base + *first, base + *last});
  }
  return ranges;
}

// The message is also printed, because a launcher may kill this rank before it is raised.
void refuse_placement(int status, const std::string& reason, std::string_view source, const std::string& details) {
  const Finding finding{.kind = "refused",
                        .subject = "HcclCommInitRootInfo",
                        .cause = reason,
                        .reason = reason,
                        .source = source,
                        .chips = chips::judged_chips(),
                        .raises = true,
                        .place = user_place()};
  if (!note(finding)) return;
  const Error error(status, c10::str(reason, ". ", details, ". Source: ", source));
  std::fprintf(stderr, "npu simulator: %s\n", error.what());
  throw error;
}

// Gives whether it has found two, and the run has let that through.
bool judge_cards(std::span<const Placement> ranks) {
  std::map<std::pair<int64_t, int64_t>, size_t> first_on_card;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const auto [first, is_new] = first_on_card.try_emplace({ranks[rank].machine, ranks[rank].card}, rank);
    if (is_new || !ranks[rank].machine) continue;
    refuse_placement(HCCL_E_PARA, "two ranks of one group are on the same card, and HCCL needs a card for each",
                     "vllm-project/vllm-ascend issue 1544",
                     c10::str("Ranks ", first->second, " and ", rank, " are both on card ", ranks[rank].card,
                              ". Call torch.npu.set_device(LOCAL_RANK) before the first collective, or give each rank "
                              "its own card in ASCEND_RT_VISIBLE_DEVICES"));
    return true;
  }
  return false;
}

void judge_ports(std::span<const Placement> ranks) {
  const auto rank = std::ranges::find(ranks, 1, &Placement::lacks_port);
  if (rank == ranks.end()) return;
  const int holder = static_cast<int>(rank->port_holder);
  refuse_placement(HCCL_E_UNAVAIL, "another process has bound HCCL's port on the same card",
                   "vllm-project/vllm-ascend issues 4725 and 11968; InternLM/lmdeploy pull 4722; alibaba/ROLL pull 421",
                   c10::str("Rank ", rank - ranks.begin(), " is on card ", rank->card, ", where ",
                            holder ? describe_process(holder) : "another process",
                            " has a communicator. To share cards, set HCCL_NPU_SOCKET_PORT_RANGE=auto and "
                            "HCCL_HOST_SOCKET_PORT_RANGE=auto in both jobs. Or else give each job its own cards in "
                            "ASCEND_RT_VISIBLE_DEVICES"));
}

}  // namespace

std::vector<PortRange> ports_from_environment() {
  for (uint32_t i = 0; i < std::size(kPortVariables); ++i) {
    const char* text = std::getenv(kPortVariables[i]);
    if (text && *text) return read_ports(kPortVariables[i], text, i * kPorts);
  }
  return {{kDefaultPort, kDefaultPort}};
}

// No source says that a group of one rank binds a port.
std::shared_ptr<void> take_place(int size, int device, const std::vector<PortRange>& ports, GatherRows gather_rows) {
  if (!g_network.has_peers || size == 1) return nullptr;
  const PortClaim claim = ports.empty() ? PortClaim{} : claim_port(device, ports);
  Placement own{static_cast<int64_t>(machine_id()), card_of(device), !ports.empty() && !claim.hold, claim.holder};
  const PlainAten plain;
  const at::Tensor rows = gather_rows(at::from_blob(&own, {sizeof(own) / sizeof(int64_t)}, at::kLong).clone());
  const std::span ranks(static_cast<const Placement*>(rows.const_data_ptr()), size);
  if (!judge_cards(ranks)) judge_ports(ranks);
  return claim.hold;
}

}  // namespace npusim::hccl
