name: gymnasium
