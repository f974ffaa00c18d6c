candor_layer(ops PUBLIC candor_diag candor_torch)
