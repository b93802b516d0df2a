name: ant_maze
