# The rate falls to zero, with the photos that raise false alarms as a folder of their own.
base: default
training:
  crops: [[384, 256], [256, 192], [448, 320], [320, 224], [256, 384], [256, 192]]
  batch_size: 6
  epochs: 3
  epoch_samples: 2800
  learning_rate: 3.0e-4
  encoder_learning_rate: 1.2e-5
  warmup_steps: 20
  schedule: linear
  average_decay: 0.997
  ranking: 0.3
  untouched_share: 0.15
