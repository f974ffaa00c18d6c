candor_layer(task_detect FOLDERS rfcn PUBLIC candor_boxes candor_engine candor_models)
