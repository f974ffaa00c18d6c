candor_layer(rules PUBLIC candor_diag candor_torch)
