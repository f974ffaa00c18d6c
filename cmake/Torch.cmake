# Defines candor_torch.
find_package(Protobuf CONFIG QUIET)
find_package(Torch REQUIRED)
add_library(candor_torch INTERFACE)
target_link_libraries(candor_torch INTERFACE torch)
