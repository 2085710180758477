// Casts between the plain format and FRACTAL_NZ: see Note [Private formats].
#include <ATen/ceil_div.h>

#include "sim/aclnn/formats.h"
#include "sim/base/entry.h"
#include "sim/ops/fused/define.h"

namespace npusim {
namespace {

Result format_cast_result(Call& call, In self, In out) {
  call.accept_private_format(self);
  call.accept_private_format(out);
  return shaped(self.sizes(), bit(self.scalar_type()));
}

// torch_npu asks for float16's tiles for any wider dtype, unless its caller has chosen int32's.
int64_t columns_of_a_tile(aclDataType dtype, aclDataType tile_dtype) {
  if (c10::elementSize(scalar_type(dtype)) == 1) return 32;
  return tile_dtype == ACL_INT32 ? 8 : 16;
}

}  // namespace

SIM_FUSED_OP(aclnnNpuFormatCast, (Copied<In> self, Out out), format_cast_result(call, self, out), store(out, self));

// The caller frees the sizes with delete[]. If this fails, torch_npu goes to the legacy operator Identity.
SIM_EXPORT aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor* tensor, int format, int tile_dtype,
                                                                int64_t** sizes, uint64_t* rank, int* actual_format) {
  return entry(__func__, [&] {
    SIM_CHECK(sizes && rank && actual_format, ACLNN_ERR_PARAM_INVALID, "an argument is null");
    const TensorDescriptor& view = read(tensor);
    Shape stored = view.sizes;
    SIM_CHECK(format == ACL_FORMAT_ND || (format == kFractalNz && stored.size() >= 2 && is_plain(view.format)),
              ACLNN_ERR_PARAM_INVALID, note_gap("a cast to format ", format, " is not simulated"));
    if (format == kFractalNz) {
      const int64_t tile_columns = columns_of_a_tile(view.dtype, static_cast<aclDataType>(tile_dtype));
      const int64_t columns = stored.pop_back_val(), rows = stored.pop_back_val();
      stored.append({at::ceil_div(columns, tile_columns), at::ceil_div(rows, kTileRows), kTileRows, tile_columns});
    }
    *sizes = new int64_t[stored.size()];
    std::ranges::copy(stored, *sizes);
    *rank = stored.size();
    *actual_format = format;
  });
}

}  // namespace npusim
