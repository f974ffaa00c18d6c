#include <array>

#include "recipes/caffe/definition/schema.h"

namespace candor::caffe {

// A layer may also hold each message whose name ends in "_param".
std::span<const MessageSchema> message_schemas() {
  static constexpr auto kSchemas = std::to_array<MessageSchema>({
      {"solver",
       "net:s net_param:@net train_net:s test_net:s* train_net_param:@net test_net_param:@net* train_state:@state "
       "test_state:@state* test_iter:u* test_interval:u test_compute_loss:b test_initialization:b base_lr:f display:u "
       "average_loss:i max_iter:u iter_size:i lr_policy:s gamma:f power:f momentum:f weight_decay:f "
       "regularization_type:s stepsize:i stepvalue:i* clip_gradients:f snapshot:u snapshot_prefix:s snapshot_diff:b "
       "snapshot_format:HDF5|BINARYPROTO solver_mode:CPU|GPU device_id:u random_seed:i type:s delta:f momentum2:f "
       "rms_decay:f debug_info:b snapshot_after_train:b solver_type:SGD|NESTEROV|ADAGRAD|RMSPROP|ADADELTA|ADAM "
       "layer_wise_reduce:b weights:s*"},
      {"net",
       "name:s input:s* input_shape:@shape* input_dim:u* force_backward:b state:@state debug_info:b layer:@layer* "
       "layers:@layers*"},
      {"layer",
       "name:s type:s bottom:s* top:s* phase:TRAIN|TEST loss_weight:f* param:@param* propagate_down:b* include:@rule* "
       "exclude:@rule*"},
      {"layers",
       "name:s bottom:s* top:s* loss_weight:f* param:s* blob_share_mode:STRICT|PERMISSIVE* blobs_lr:f* weight_decay:f* "
       "include:@rule* exclude:@rule* "
       "type:NONE|ACCURACY|BNLL|CONCAT|CONVOLUTION|DATA|DROPOUT|EUCLIDEAN_LOSS|FLATTEN|HDF5_DATA|HDF5_OUTPUT|IM2COL|"
       "IMAGE_DATA|INFOGAIN_LOSS|INNER_PRODUCT|LRN|MULTINOMIAL_LOGISTIC_LOSS|POOLING|RELU|SIGMOID|SOFTMAX|SOFTMAX_LOSS|"
       "SPLIT|TANH|WINDOW_DATA|ELTWISE|POWER|SIGMOID_CROSS_ENTROPY_LOSS|HINGE_LOSS|MEMORY_DATA|ARGMAX|THRESHOLD|DUMMY_"
       "DATA|SLICE|MVN|ABSVAL|SILENCE|CONTRASTIVE_LOSS|EXP|DECONVOLUTION"},
      {"state", "phase:TRAIN|TEST level:i stage:s*"},
      {"rule", "phase:TRAIN|TEST min_level:i max_level:i stage:s* not_stage:s*"},
      {"param", "name:s share_mode:STRICT|PERMISSIVE lr_mult:f decay_mult:f"},
      {"shape", "dim:i*"},
      {"filler", "type:s value:f min:f max:f mean:f std:f sparse:i variance_norm:FAN_IN|FAN_OUT|AVERAGE"},
      {"accuracy_param", "top_k:u axis:i ignore_label:i"},
      {"argmax_param", "out_max_val:b top_k:u axis:i"},
      {"batch_norm_param", "use_global_stats:b moving_average_fraction:f eps:f"},
      {"bias_param", "axis:i num_axes:i filler:@filler"},
      {"box_annotator_ohem_param", "roi_per_img:u ignore_label:i"},
      {"clip_param", "min:f max:f"},
      {"concat_param", "axis:i concat_dim:u"},
      {"contrastive_loss_param", "margin:f legacy_version:b"},
      {"convolution_param",
       "num_output:u bias_term:b pad:u* kernel_size:u* stride:u* dilation:u* pad_h:u pad_w:u kernel_h:u kernel_w:u "
       "stride_h:u stride_w:u group:u weight_filler:@filler bias_filler:@filler pad_shape:@shape kernel_shape:@shape "
       "stride_shape:@shape axis:i force_nd_im2col:b engine:DEFAULT|CAFFE|CUDNN"},
      {"crop_param", "axis:i offset:u*"},
      {"data_param",
       "source:s batch_size:u rand_skip:u backend:LEVELDB|LMDB scale:f mean_file:s crop_size:u mirror:b "
       "force_encoded_color:b prefetch:u"},
      {"dropout_param", "dropout_ratio:f"},
      {"dummy_data_param", "data_filler:@filler* shape:@shape* num:u* channels:u* height:u* width:u*"},
      {"eltwise_param", "operation:PROD|SUM|MAX coeff:f* stable_prod_grad:b"},
      {"elu_param", "alpha:f"},
      {"embed_param", "num_output:u input_dim:u bias_term:b weight_filler:@filler bias_filler:@filler"},
      {"exp_param", "base:f scale:f shift:f"},
      {"flatten_param", "axis:i end_axis:i"},
      {"hdf5_data_param", "source:s batch_size:u shuffle:b"},
      {"hdf5_output_param", "file_name:s"},
      {"hinge_loss_param", "norm:|L1|L2"},
      {"image_data_param",
       "source:s batch_size:u rand_skip:u shuffle:b new_height:u new_width:u is_color:b scale:f mean_file:s "
       "crop_size:u mirror:b root_folder:s"},
      {"infogain_loss_param", "source:s axis:i matrix:f*"},
      {"inner_product_param", "num_output:u bias_term:b weight_filler:@filler bias_filler:@filler axis:i transpose:b"},
      {"input_param", "shape:@shape*"},
      {"log_param", "base:f scale:f shift:f"},
      {"loss_param",
       "ignore_label:i normalization:FULL|VALID|BATCH_SIZE|NONE|PRE_FIXED normalize:b pre_fixed_normalizer:f"},
      {"lrn_param",
       "local_size:u alpha:f beta:f norm_region:ACROSS_CHANNELS|WITHIN_CHANNEL k:f engine:DEFAULT|CAFFE|CUDNN"},
      {"memory_data_param", "batch_size:u channels:u length:u height:u width:u"},
      {"mvn_param", "normalize_variance:b across_channels:b eps:f"},
      {"parameter_param", "shape:@shape"},
      {"pooling_param",
       "pool:MAX|AVE|STOCHASTIC pad:u* kernel_size:u* stride:u* pad_h:u pad_w:u kernel_h:u kernel_w:u stride_h:u "
       "stride_w:u pad_shape:@shape kernel_shape:@shape stride_shape:@shape global_pooling:b round_mode:CEIL|FLOOR "
       "engine:DEFAULT|CAFFE|CUDNN"},
      {"power_param", "power:f scale:f shift:f"},
      {"prelu_param", "filler:@filler channel_shared:b"},
      {"psroi_pooling_param", "spatial_scale:f output_dim:i group_size:i"},
      {"python_param", "module:s layer:s param_str:s share_in_parallel:b"},
      {"recurrent_param", "num_output:u weight_filler:@filler bias_filler:@filler debug_info:b expose_hidden:b"},
      {"reduction_param", "operation:|SUM|ASUM|SUMSQ|MEAN axis:i coeff:f"},
      {"relu_param", "negative_slope:f engine:DEFAULT|CAFFE|CUDNN"},
      {"reshape_param", "shape:@shape axis:i num_axes:i"},
      {"roi_pooling_param", "pooled_h:u pooled_w:u spatial_scale:f"},
      {"scale_param", "axis:i num_axes:i filler:@filler bias_term:b bias_filler:@filler"},
      {"sigmoid_param", "engine:DEFAULT|CAFFE|CUDNN"},
      {"slice_param", "axis:i slice_point:u* slice_dim:u"},
      {"smooth_l1_loss_param", "sigma:f"},
      {"softmax_param", "axis:i engine:DEFAULT|CAFFE|CUDNN"},
      {"spp_param", "pyramid_height:u pool:MAX|AVE|STOCHASTIC engine:DEFAULT|CAFFE|CUDNN"},
      {"swish_param", "beta:f"},
      {"tanh_param", "engine:DEFAULT|CAFFE|CUDNN"},
      {"threshold_param", "threshold:f"},
      {"tile_param", "axis:i tiles:i"},
      {"transform_param", "scale:f mirror:b crop_size:u mean_file:s mean_value:f* force_color:b force_gray:b"},
      {"video_data_param",
       "source:s batch_size:u rand_skip:u shuffle:b new_length:u new_height:u new_width:u is_color:b root_folder:s"},
      {"window_data_param",
       "source:s scale:f mean_file:s batch_size:u crop_size:u mirror:b fg_threshold:f bg_threshold:f fg_fraction:f "
       "context_pad:u crop_mode:s cache_images:b root_folder:s"},
  });
  return kSchemas;
}

}  // namespace candor::caffe
