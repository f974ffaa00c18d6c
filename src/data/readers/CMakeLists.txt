candor_layer(readers PUBLIC candor_formats)
