candor_layer(nn PUBLIC candor_ops candor_weights)
