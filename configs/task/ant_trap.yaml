name: ant_trap
