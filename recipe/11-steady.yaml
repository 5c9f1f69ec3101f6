# A constant rate, with more Dice and a faster encoder than stage 9. Masks lose less after JPEG.
base: default
training:
  crops: [[256, 192], [384, 256], [224, 224], [288, 192], [192, 256]]
  batch_size: 16
  epochs: 16
  epoch_samples: 2000
  learning_rate: 3.5e-4
  encoder_learning_rate: 1.5e-5
  warmup_steps: 30
  schedule: constant
  average_decay: 0.998
  mask_dice: 2
  ranking: 0.5
