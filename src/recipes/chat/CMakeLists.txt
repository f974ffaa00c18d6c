candor_layer(chat PUBLIC candor_task_generate)
