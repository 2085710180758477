# Attention.
_fused_sdp_choice: manual
_scaled_dot_product_fused_attention_overrideable: manual
_scaled_dot_product_fused_attention_overrideable_backward: manual

# The inference path of nn.MultiheadAttention and nn.TransformerEncoderLayer. ATen's code for it is made of other ops.
_native_multi_head_attention:
  return at::native::native_multi_head_attention_cpu(query, key, value, embed_dim, num_head, qkv_weight, qkv_bias,
  proj_weight, proj_bias, mask, need_weights, average_attn_weights, mask_type)
_transformer_encoder_layer_fwd:
  return at::native::transformer_encoder_layer_forward(src, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight,
  proj_bias, use_gelu, norm_first, eps, norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2, ffn_weight_1,
  ffn_bias_1, ffn_weight_2, ffn_bias_2, mask, mask_type)
_transform_bias_rescale_qkv: manual
_masked_softmax: manual
