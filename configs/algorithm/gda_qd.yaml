name: gda_qd
