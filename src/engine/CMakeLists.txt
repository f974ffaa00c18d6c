candor_layer(engine PUBLIC candor_config candor_nn candor_rules candor_weights
             PRIVATE candor_hub candor_report Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(candor_engine PRIVATE CANDOR_VERSION="${PROJECT_VERSION}")
