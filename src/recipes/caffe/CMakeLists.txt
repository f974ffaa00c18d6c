candor_layer(caffe PUBLIC candor_caffe_data candor_caffe_net)
file(GLOB onnx_sources CONFIGURE_DEPENDS onnx/*.cpp)
target_sources(candor_caffe PRIVATE ${onnx_sources})
