name: ddm_published
