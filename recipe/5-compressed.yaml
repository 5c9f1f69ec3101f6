# A long stage in which the encoder moves faster, and the loss ranks splices above untouched photos.
base: default
training:
  crops: [[384, 256], [256, 192], [448, 320], [224, 224], [256, 384], [256, 192]]
  batch_size: 6
  epochs: 8
  epoch_samples: 3000
  learning_rate: 7.0e-4
  encoder_learning_rate: 2.5e-5
  warmup_steps: 60
  schedule: linear
  average_decay: 0.997
  ranking: 0.3
  untouched_share: 0.15
