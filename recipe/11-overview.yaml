# Half of the time goes to whole scenes at half size. Two runs take a core each, and are then averaged.
base: default
training:
  crops: [[256, 192], [320, 224], [192, 256]]
  overviews: [[384, 256], [448, 320], [256, 384], [384, 256], [448, 320], [384, 288]]
  batch_size: 16
  epochs: 30
  epoch_samples: 2016
  learning_rate: 4.0e-4
  encoder_learning_rate: 1.6e-5
  warmup_steps: 30
  schedule: constant
  average_decay: 0.997
  mask_dice: 1.5
  ranking: 0.3
