name: ddm
