name: ant_two_mode
