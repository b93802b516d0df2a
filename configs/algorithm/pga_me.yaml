name: pga_me
