name: qd_rl
