# A branch off stage 11 whose rates fall to zero, with more weight on ranking.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 16
  epochs: 5
  epoch_samples: 2000
  learning_rate: 3.0e-4
  encoder_learning_rate: 1.2e-5
  warmup_steps: 20
  schedule: linear
  average_decay: 0.995
  mask_dice: 1.5
  ranking: 0.8
