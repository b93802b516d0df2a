name: point_walls
