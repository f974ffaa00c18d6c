candor_layer(device PUBLIC candor_formats candor_torch PRIVATE ${CMAKE_DL_LIBS})
candor_cuda_variants(device cuda/graph.cpp cuda/no_graph.cpp)
