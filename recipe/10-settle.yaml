# The rates of stage 9 fall to zero. More Dice keeps faint splices, as after JPEG, in the mask.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 16
  epochs: 12
  epoch_samples: 2080
  learning_rate: 3.5e-4
  encoder_learning_rate: 1.1e-5
  warmup_steps: 30
  schedule: linear
  average_decay: 0.997
  mask_dice: 2
  ranking: 0.4
