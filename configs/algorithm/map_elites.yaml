name: map_elites
