# SOAP's rates fall to zero.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 20
  epochs: 12
  epoch_samples: 2000
  optimizer: soap
  learning_rate: 5.0e-4
  encoder_learning_rate: 4.0e-5
  warmup_steps: 20
  schedule: linear
  average_decay: 0.995
  ranking: 0.3
