candor_layer(video PUBLIC candor_task_classify)
