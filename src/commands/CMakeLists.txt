candor_layer(commands PUBLIC candor_engine)
