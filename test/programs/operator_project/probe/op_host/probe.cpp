// ProbeV2 writes what its tiling function saw.
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Sizes)
TILING_DATA_FIELD_DEF(uint8_t, rank);
TILING_DATA_FIELD_DEF_ARR(int64_t, 2, sizes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(SizesOp, Sizes)

BEGIN_TILING_DATA_DEF(ProbeData)
TILING_DATA_FIELD_DEF(bool, flag);
TILING_DATA_FIELD_DEF_STRUCT(Sizes, shape);
TILING_DATA_FIELD_DEF(int16_t, letter);
TILING_DATA_FIELD_DEF(float, real);
TILING_DATA_FIELD_DEF(size_t, quotient);
TILING_DATA_FIELD_DEF_ARR(float, 3, items);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ProbeV2, ProbeData)

static ge::graphStatus tile(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  const gert::RuntimeAttrs& attributes = *context->GetAttrs();
  const int32_t divisor = *attributes.GetAttrPointer<int32_t>(0);
  if (divisor == -1) return ge::GRAPH_FAILED;
  if (divisor == -2) return context->GetInputTensor(7)->GetShapeSize();
  const int64_t sizes[] = {shape.GetDim(0), shape.GetDim(1)};
  const float items[] = {
      static_cast<float>(attributes.GetListInt(4)->GetData()[1]), attributes.GetListFloat(5)->GetData()[0],
      static_cast<float>(platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv())};

  ProbeData data;
  data.shape.set_rank(shape.GetDimNum());
  data.shape.set_sizes(sizes);
  data.set_quotient(shape.GetShapeSize() / divisor);
  data.set_real(*attributes.GetFloat(1));
  data.set_flag(*attributes.GetBool(2));
  data.set_letter(attributes.GetStr(3)[0]);
  data.set_items(items);
  data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  if (divisor != -3) context->GetRawTilingData()->SetDataSize(data.GetDataSize());
  context->SetBlockDim(divisor != -4);
  context->SetTilingKey(context->GetOptionalInputShape(1) ? 11 : 10);
  context->GetWorkspaceSizes(1)[0] = 64;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

struct ProbeV2 : OpDef {
  explicit ProbeV2(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Input("extra").ParamType(OPTIONAL).Follow("x");
    Output("seen").ParamType(REQUIRED).Follow("x").InitValue(0);
    Attr("divisor").Int();
    Attr("real").Float();
    Attr("flag").Bool();
    Attr("text").String();
    Attr("ints").AttrType(OPTIONAL).ListInt({8, 9});
    Attr("reals").ListFloat();
    AICore().SetTiling(optiling::tile).AddConfig("ascend910b");
  }
};

OP_ADD(ProbeV2);

}  // namespace ops
