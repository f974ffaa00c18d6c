candor_layer(engine PUBLIC candor_config candor_nn candor_ranks candor_rules candor_weights
             PRIVATE candor_hub candor_report Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(candor_engine PRIVATE CANDOR_VERSION="${PROJECT_VERSION}")

candor_cuda_variants(engine cuda/graph.cpp cuda/no_graph.cpp)
