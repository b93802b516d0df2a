name: point_maze
