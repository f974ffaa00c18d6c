candor_layer(data PUBLIC candor_config candor_media candor_ops candor_ranks candor_readers PRIVATE Threads::Threads)
