candor_layer(models PUBLIC candor_formats candor_nn)
candor_cold(candor_models)
