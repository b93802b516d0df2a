name: hopper
