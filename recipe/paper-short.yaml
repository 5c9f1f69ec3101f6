# The paper's network for a few minutes on a CPU.
base: paper
training:
  crops: [[96, 96]]
  batch_size: 6
  epochs: 3
  epoch_samples: 300
  learning_rate: 6.0e-4
  encoder_learning_rate: 6.0e-4
  warmup_steps: 10
  schedule: linear
