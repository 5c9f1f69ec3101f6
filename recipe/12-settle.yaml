# Mostly full size again, at lower rates. Two runs take a core each, and are then averaged.
base: default
training:
  crops: [[256, 192], [384, 256], [192, 256], [288, 192]]
  overviews: [[384, 256], [448, 320], [256, 384]]
  batch_size: 16
  epochs: 30
  epoch_samples: 2016
  learning_rate: 3.0e-4
  encoder_learning_rate: 1.3e-5
  warmup_steps: 20
  schedule: constant
  average_decay: 0.997
  mask_dice: 1.5
  ranking: 0.4
