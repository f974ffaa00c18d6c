find_package(pugixml CONFIG REQUIRED)
candor_layer(detect_samples PUBLIC candor_engine candor_media PRIVATE candor_weights pugixml::pugixml)
