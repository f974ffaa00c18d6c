find_package(yaml-cpp CONFIG REQUIRED)
candor_layer(detect PUBLIC candor_detect_samples PRIVATE yaml-cpp::yaml-cpp)
