name: walker2d
