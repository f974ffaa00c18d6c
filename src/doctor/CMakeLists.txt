candor_layer(doctor PUBLIC candor_engine PRIVATE ${CMAKE_DL_LIBS})
