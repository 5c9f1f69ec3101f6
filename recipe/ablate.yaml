# For `mscfe experiment ablate`: a small budget on a frozen encoder.
base: default
training:
  epochs: 1
  epoch_samples: 1200
  encoder_learning_rate: 0
  warmup_steps: 20
  schedule: linear
  average_decay: 0.95
