# The cells of nn.LSTM and nn.GRU.
_thnn_fused_lstm_cell:
  out0 = like(cx); out1 = like(cx); out2 = like(input_gates);
  aclnnThnnFusedLstmCell(input_gates, hidden_gates, cx, input_bias, hidden_bias, out0, out1, out2)
_thnn_fused_lstm_cell_backward_impl:
  out0 = like(workspace); out1 = like(cx); out2 = shaped({workspace.size(1)}, workspace);
  aclnnThnnFusedLstmCellBackward(grad_hy, grad_cy, cx, cy, workspace, has_bias, out0, out1, out2);
  if (!has_bias) out2.reset()
_thnn_fused_gru_cell: manual
_thnn_fused_gru_cell_backward: manual
