// Scale multiplies in place. Its tiling data is a plain struct.
#include "../op_kernel/scale_data.h"
#include "register/op_def_registry.h"

static ge::graphStatus tile(gert::TilingContext* context) {
  *context->GetTilingData<ScaleData>() = {context->GetInputTensor(0)->GetShapeSize(), *context->GetAttrs()->GetInt(0)};
  return context->SetBlockDim(2);
}

IMPL_OP_OPTILING(Scale).Tiling(tile);

struct Scale : ops::OpDef {
  explicit Scale(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_INT32, ge::DT_INT4}).AutoContiguous();
    Output("x").DataType({ge::DT_FLOAT, ge::DT_INT32, ge::DT_INT4});
    Attr("factor").Int();
  }
};

OP_ADD(Scale);
