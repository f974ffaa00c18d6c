candor_layer(caffe FOLDERS onnx PUBLIC candor_caffe_data candor_caffe_net)
