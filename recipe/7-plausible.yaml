# Mostly on small samples: they hold as many objects as large ones, for half the time.
base: default
training:
  crops: [[256, 192], [224, 224], [384, 256], [256, 192], [192, 256], [288, 192]]
  batch_size: 8
  epochs: 10
  epoch_samples: 4000
  learning_rate: 5.0e-4
  encoder_learning_rate: 2.5e-5
  average_decay: 0.997
  ranking: 0.3
  untouched_share: 0.15
