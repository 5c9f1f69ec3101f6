# SOAP bears a far higher rate in the encoder than AdamW does.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 20
  epochs: 30
  epoch_samples: 2000
  optimizer: soap
  learning_rate: 6.0e-4
  encoder_learning_rate: 6.0e-5
  warmup_steps: 30
  schedule: constant
  average_decay: 0.995
  ranking: 0.3
