find_package(pugixml CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
candor_layer(box_readers PUBLIC candor_readers yaml-cpp::yaml-cpp PRIVATE pugixml::pugixml)
