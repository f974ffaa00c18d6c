find_package(tomlplusplus CONFIG REQUIRED)
candor_layer(config PUBLIC candor_formats PRIVATE tomlplusplus::tomlplusplus)
