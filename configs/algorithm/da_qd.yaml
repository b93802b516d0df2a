name: da_qd
