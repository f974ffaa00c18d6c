candor_layer(clips FOLDERS ../readers/images PUBLIC candor_clip_readers candor_data)
