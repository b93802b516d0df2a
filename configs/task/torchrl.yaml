name: torchrl
