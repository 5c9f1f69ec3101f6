# Larger batches at a constant rate, once the generator also makes large photos and close looks.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 16
  epochs: 30
  epoch_samples: 2000
  learning_rate: 4.0e-4
  encoder_learning_rate: 1.2e-5
  warmup_steps: 30
  schedule: constant
  average_decay: 0.998
  ranking: 0.3
