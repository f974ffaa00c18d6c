candor_layer(detect PUBLIC candor_task_detect)
