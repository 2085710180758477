# The cells of nn.LSTM and nn.GRU.
_thnn_fused_lstm_cell: manual
_thnn_fused_lstm_cell_backward_impl: manual
_thnn_fused_gru_cell: manual
_thnn_fused_gru_cell_backward: manual
