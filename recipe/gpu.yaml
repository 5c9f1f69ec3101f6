# For `mscfe offsite step`, which sets the schedule's length.
base: default
training:
  crops: [[384, 256], [448, 320], [384, 384], [256, 384], [320, 448]]
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_steps: 200
  schedule: linear
  average_decay: 0.998
  ranking: 0.3
  untouched_share: 0.3
