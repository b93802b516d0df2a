name: humanoid
