# Low rates that fall to zero. At those of stage 7, the noise of small batches undoes much of what is learned.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [384, 256], [192, 256]]
  batch_size: 8
  epochs: 13
  epoch_samples: 2000
  learning_rate: 3.0e-4
  encoder_learning_rate: 1.0e-5
  schedule: linear
  average_decay: 0.998
  ranking: 0.3
